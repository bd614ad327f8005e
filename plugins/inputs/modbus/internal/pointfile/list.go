package pointfile

import (
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// Options are the settings that say how a register list is meant.
type Options struct {
	Encoding  string
	Numbering register.Numbering
	Table     string // of the addresses that name none; may be ""
}

// list is a register list while it is read.
type list struct {
	File
	Options
	table   *table.Table
	columns map[string]int    // by key
	headers map[string]string // by key
	hex     bool              // the header says that addresses are in hex

	unsettled bool     // the numbering has been asked about
	assumed   bool     // a plain number was taken as counted from 0
	hasZero   bool     // and one of them was 0, which proves it
	placed    []placed // one for each entry
}

// placed is where an entry starts, and what settled that and its type.
type placed struct {
	register.Span
	bySetting bool // register_table gave the table
	byLength  bool // the length gave the type's width
}

// ReadList reads a register list. The error is for a file that cannot be read.
func ReadList(r io.Reader, o Options) (*File, error) {
	l := &list{Options: o, columns: map[string]int{}, headers: map[string]string{}}
	var err error
	l.table, err = table.ReadSmall(r, table.Options{Encoding: o.Encoding, Known: knownHeaders, Comments: true})
	if bad, ok := errors.AsType[*table.Error](err); ok {
		l.Refuse(bad.Line, "%s", bad.Message)
		return &l.File, nil
	} else if err != nil {
		return nil, err
	}
	for _, p := range l.table.Problems {
		l.Refuse(p.Line, "%s", p.Message)
	}
	if l.sortColumns() {
		l.readRows()
	}
	return &l.File, nil
}

func (l *list) readRows() {
	var headings []int
	heading := table.Row{Cells: []string{""}}
	from := 0
	for _, row := range l.table.Rows {
		if !slices.ContainsFunc(row.Cells[1:], func(c string) bool { return c != "" }) && !strings.ContainsAny(l.cell(row, "register"), "0123456789") {
			l.checkHeading(heading, l.placed[from:])
			headings = append(headings, row.Line)
			heading = row
			from = len(l.placed)
		} else if !l.isFiller(row) {
			l.readRow(row)
		}
	}
	l.checkHeading(heading, l.placed[from:])
	if len(headings) > 0 {
		l.warn("a row with only its first cell is taken for a heading: %s", lines(headings))
	}
	if l.assumed && !l.hasZero {
		l.warn(`addresses are taken as counted from 0; set addressing = "wire" if that is so, or "one_based" if the manual counts from 1`)
	}
	l.checkNames()
	l.linkFactors()
	l.checkOffsets()
	l.checkBitTen()
	l.checkLengths()
	l.checkPadding()
	if len(l.Entries) == 0 && len(l.Problems) == 0 {
		l.Refuse(l.table.Header.Line, "there is no point under the header")
	}
}

// isFiller reports whether a row only marks a gap in the map, as manuals do.
func (l *list) isFiller(row table.Row) bool {
	return l.headers["type"] != "" && l.cell(row, "type") == "" && slices.Contains([]string{"reserved", "保留", "预留"}, fold(l.cell(row, "name")))
}

func (l *list) cell(row table.Row, key string) string {
	if i, ok := l.columns[key]; ok && (key == "name" || !blank(row.Cells[i])) {
		return row.Cells[i]
	}
	return ""
}

// readRow adds an entry, unless the row has a mistake from which others would follow.
func (l *list) readRow(row table.Row) {
	e := Entry{row.Line, map[string]string{}, l.headers}
	sound := true
	refuse := func(key string, err error) {
		if err == nil {
			return
		}
		sound = false
		if errors.Is(err, register.ErrUnsettled) {
			if l.unsettled {
				return
			}
			l.unsettled = true
		}
		l.Refuse(row.Line, "%s: %v", e.Where(key), err)
	}
	for _, key := range slices.Sorted(maps.Keys(l.columns)) {
		if cell := l.cell(row, key); cell != "" {
			refuse(key, l.respell(key, cell, e.Values))
		}
	}
	if cell := l.cell(row, "type"); cell != "" && sound {
		refuse("type", settleType(cell, e.Values))
		refuse(keyBytes, checkBytes(l.cell(row, keyBytes), cell, e.Values["length"]))
		refuse("order", checkOrder(l.cell(row, "order"), e.Values["type"]))
	}
	in, err := l.tableOf(row)
	refuse(keyTable, err)
	if err != nil {
		return
	}
	at, err := l.place(l.cell(row, "register"), in, e.Values)
	refuse("register", err)
	if cell := l.cell(row, "scale_register"); cell != "" {
		factor, _, err := l.address(cell, in)
		if err == nil && factor.Bit >= 0 {
			err = errors.New("a scale factor is a whole register, not a bit")
		}
		refuse("scale_register", err)
		e.Values["scale_register"] = factor.String()
	}
	if sound {
		at.byLength = hasNoWidth(l.cell(row, "type"))
		l.Entries = append(l.Entries, e)
		l.placed = append(l.placed, at)
	}
}

// unitWithFactor is how many manuals give the scale, as in 0.1 V or °C/10. A range such as 0.5-4.5 V is none.
var unitWithFactor = regexp.MustCompile(`(?i)^[x×*(]?\s*(?:0?[.,]0*[125]|10+|1/10+)\s*(?:[^\d\s=:.,~…–-]\D*\d?\D*)?$|(?:[/×*]|\sx)\s*(?:0[.,]0*1|10+)\)?$`)

// respell writes a cell as a pipeline would have it.
func (l *list) respell(key, cell string, values map[string]string) (err error) {
	switch key {
	case "register", "scale_register", "type", keyTable: // these depend on other cells
	case "name":
		values[key] = strings.Join(strings.Fields(cell), " ")
	case "unit":
		values[key] = cell
		if unitWithFactor.MatchString(width.Fold.String(cell)) {
			return errors.New(strconv.Quote(cell) + " holds a factor, which a unit does not apply; put the factor in a column Scale, and leave only the unit here")
		}
	case "order":
		values[key], err = parseOrder(cell)
	case "length", "bit", "bits", "chars_per_register":
		values[key] = table.Whole(cell)
	case keyBytes:
		n, err := strconv.Atoi(table.Whole(cell))
		if err != nil || n < 1 {
			return errors.New(strconv.Quote(cell) + " is not a number of bytes")
		}
		values["length"] = strconv.Itoa((n + 1) / 2)
	case "scale":
		return l.scale(cell, values)
	case "offset", "raw_low", "raw_high", "scaled_low", "scaled_high":
		values[key], err = l.table.Decimal(cell)
	case "ratio":
		values[key], err = parseRatio(cell)
	case "rollover", "max_per_hour":
		values[key], err = l.parseAmount(cell)
		if values[key] == "" {
			delete(values, key)
		}
	case "invalid":
		// Commas separate nothing here, since one may be a decimal mark.
		markers := strings.Fields(strings.NewReplacer(";", " ", "|", " ", ", ", " ", ",0x", " 0x").Replace(cell))
		for i := 0; i < len(markers) && err == nil; i++ {
			markers[i], err = l.table.Decimal(table.Whole(markers[i]))
		}
		values[key] = strings.Join(markers, " ")
	case keyUnit:
		cell = table.Whole(cell)
		if l.Unit != "" && l.Unit != cell {
			return errors.New("the list has points of units " + l.Unit + " and " + cell + ", but is read from one device; give each unit its own list")
		}
		l.Unit = cell
	default:
		values[key] = cell
	}
	return err
}

func (l *list) scale(cell string, values map[string]string) error {
	switch fold(cell) {
	case "none":
		if values["raw_high"] != "" {
			return errors.New("the row has no scaling and yet a Raw High; empty the cells of two-point scaling, or write Linear")
		}
		return nil
	case "linear": // the columns of two-point scaling say how
		if values["raw_high"] == "" {
			return errors.New("linear scaling needs the columns Raw Low, Raw High, Scaled Low and Scaled High")
		}
		return nil
	}
	text, err := l.table.Decimal(strings.TrimLeft(cell, "xX×* "))
	if err != nil {
		return err
	}
	switch n, err := strconv.ParseFloat(text, 64); {
	case err != nil && strings.ContainsAny(cell, "/÷^"):
		return errors.New(strconv.Quote(cell) + " is not a number; write the multiplier, such as 0.1 for a tenth")
	case err != nil:
		text = cell // it may name the row of a scale factor
	case n == 0:
		return errors.New("a scale of 0 makes every value 0; write 1 or nothing for no scaling, or all the digits if it was rounded")
	case n < 0 && n == float64(int(n)) && !slices.Contains([]string{"scale", "multiplier"}, fold(l.headers["scale"])):
		return errors.New(strconv.Quote(cell) + ` may be a power of ten; write the multiplier, such as 0.1 for -1, or call the column "Scale" if it is one`)
	}
	values["scale"] = text
	return nil
}

func (l *list) tableOf(row table.Row) (register.Table, error) {
	if cell := l.cell(row, keyTable); cell != "" {
		return parseTable(table.Whole(cell), slices.Contains([]string{"function", "functioncode", "fc", "功能码"}, fold(l.headers[keyTable])))
	}
	return 0, nil
}

var (
	bareHex = regexp.MustCompile(`^[0-9a-fA-F]+$`)
	// ranged is an address with the last of its registers after it.
	ranged = regexp.MustCompile(`^\w*\d\w*\s*(?:[-–~/]|\.\.+)\s*\w+$`)
	// formatted is an address that a spreadsheet has shown as a quantity, and perhaps rounded.
	formatted = regexp.MustCompile(`^\d{1,3}[.,\pZ'’]\d{3}([.,]\d+)?$|^\d([.,]\d+)?[eE]\+\d+$`)
)

func (l *list) address(cell string, in register.Table) (at register.Listed, bySetting bool, err error) {
	cell = width.Fold.String(cell)
	switch {
	case formatted.MatchString(cell):
		return at, false, errors.New(strconv.Quote(cell) + " has a thousands separator or an exponent, and may have lost digits; format the column as text")
	case ranged.MatchString(cell):
		return at, false, errors.New(strconv.Quote(cell) + " names several registers; give only the first, since the type says how many follow")
	case !bareHex.MatchString(cell):
	case l.hex:
		cell = "0x" + cell
	case strings.ContainsAny(strings.ToLower(cell), "abcdef"):
		return at, false, errors.New(strconv.Quote(cell) + ` looks like hex; if all addresses are, call the column "Address (hex)"`)
	}
	at, err = register.ParseListed(cell, in, l.Numbering)
	if errors.Is(err, register.ErrUnsettled) && in == 0 && l.Table != "" {
		in, err = parseTable(l.Table, false)
		if err == nil {
			at, err = register.ParseListed(cell, in, l.Numbering)
			bySetting = true
		}
	}
	l.assumed = l.assumed || at.Assumed && err == nil
	l.hasZero = l.hasZero || at.Assumed && err == nil && at.Start == 0
	return at, bySetting, err
}

// place fills in the register, and the bit if the address names one.
func (l *list) place(cell string, in register.Table, values map[string]string) (placed, error) {
	if cell == "" {
		return placed{}, errors.New("the point has no address")
	}
	// On a number, 40001.0 is a whole address from a column with decimals.
	number := values["type"] != "" && values["type"] != "bool" && values["bits"] == ""
	if number {
		cell = table.Whole(cell)
	}
	at, bySetting, err := l.address(cell, in)
	switch bit := strconv.Itoa(at.Bit); {
	case err != nil:
		return placed{}, err
	case at.Bit < 0, at.Bit == 0 && at.Table.Bits():
	case number:
		return placed{}, errors.New(strconv.Quote(cell) + " names one bit, but the type is " + values["type"] + "; make it bool, or give a field's width in a column Bits")
	case values["bit"] != "" && values["bit"] != bit:
		return placed{}, errors.New(strconv.Quote(cell) + " names another bit than the column " + l.headers["bit"])
	default:
		values["bit"] = bit
	}
	values["register"] = at.String()
	if at.Table.Bits() && values["order"] == "ABCD" {
		delete(values, "order")
	}
	return placed{Span: at.Span, bySetting: bySetting}, nil
}

// linkFactors follows a scale that names another row, as SunSpec's lists do.
func (l *list) linkFactors() {
	registers := map[string]string{}
	for _, e := range l.Entries {
		if e.Values["type"] == "int16" && e.Values["bits"] == "" {
			registers[e.Values["name"]] = e.Values["register"]
		}
	}
	for _, e := range l.Entries {
		scale := e.Values["scale"]
		if _, err := strconv.ParseFloat(scale, 64); err != nil && scale != "" && registers[scale] != "" && e.Values["scale_register"] == "" {
			e.Values["scale_register"] = registers[scale]
			delete(e.Values, "scale")
		}
	}
}
