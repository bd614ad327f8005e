package pointfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// rowReader turns one row of a list into an entry, with each value as a pipeline would have it.
type rowReader struct {
	list *list
	row  table.Row

	entry     Entry
	placement placement
	failed    bool
}

func (r *rowReader) cell(key string) string {
	return r.list.cell(r.row, key)
}

// refuse reports a mistake in the cell of a key.
func (r *rowReader) refuse(key string, err error) {
	r.failed = true
	if errors.Is(err, register.ErrAmbiguousNumbering) {
		if r.list.reportedNumbering {
			return
		}
		r.list.reportedNumbering = true
	}
	r.list.Refuse(r.row.Line, "%s: %v", r.entry.Where(key), err)
}

// readCells reads the cells whose meaning does not depend on the type or the table. It goes in the
// alphabetical order of the keys, so raw_high is known when scale is read.
func (r *rowReader) readCells() {
	for _, key := range slices.Sorted(maps.Keys(r.list.columns)) {
		cell := r.cell(key)
		if cell == "" {
			continue
		}
		if err := r.readCell(key, cell); err != nil {
			r.refuse(key, err)
		}
	}
}

func (r *rowReader) readCell(key, cell string) error {
	values := r.entry.Values
	var err error
	switch key {
	case "register", "scale_register", "type", keyTable:
		// These depend on other cells, and are read afterwards.
	case "name":
		values[key] = strings.Join(strings.Fields(cell), " ")
	case "unit":
		values[key] = cell
		err = checkUnit(cell)
	case "order":
		values[key], err = parseOrder(cell)
	case "length", "bit", "bits", "chars_per_register":
		values[key] = table.Whole(cell)
	case "offset", "raw_low", "raw_high", "scaled_low", "scaled_high":
		values[key], err = r.list.table.Decimal(cell)
	case "ratio":
		values[key], err = parseRatio(cell)
	case "rollover", "max_per_hour":
		err = r.readCounterLimit(key, cell)
	case "scale":
		err = r.readScale(cell)
	case "invalid":
		err = r.readMarkers(cell)
	case keyBytes:
		err = r.readBytes(cell)
	case keyUnit:
		err = r.readUnitID(cell)
	default:
		values[key] = cell
	}
	return err
}

// unitWithFactor matches a unit that includes a scale, as in 0.1 V or °C/10, which many manuals write. It does
// not match a range such as 0.5-4.5 V.
var unitWithFactor = regexp.MustCompile(`(?i)^[x×*(]?\s*(?:0?[.,]0*[125]|10+|1/10+)\s*(?:[^\d\s=:.,~…–-]\D*\d?\D*)?$|` +
	`(?:[/×*]|\sx)\s*(?:0[.,]0*1|10+)\)?$`)

func checkUnit(cell string) error {
	if unitWithFactor.MatchString(width.Fold.String(cell)) {
		return fmt.Errorf("%q holds a factor, which a unit does not apply; put the factor in a column Scale, and leave only the unit here",
			cell)
	}
	return nil
}

// readCounterLimit reads a counter's rollover or greatest rate. Lists fill the rows that have none with 0.
func (r *rowReader) readCounterLimit(key, cell string) error {
	if slices.Contains(neutralCells, fold(cell)) {
		return nil
	}
	number, err := r.list.table.Decimal(cell)
	if err != nil {
		return err
	}
	r.entry.Values[key] = number
	return nil
}

// multiplierHeaders are the headers under which a negative whole number cannot be a power of ten.
var multiplierHeaders = []string{"scale", "multiplier"}

func (r *rowReader) readScale(cell string) error {
	values := r.entry.Values
	switch fold(cell) {
	case "none":
		if values["raw_high"] != "" {
			return errors.New("the row has no scaling and yet a Raw High; empty the cells of two-point scaling, or write Linear")
		}
		return nil
	case "linear": // the columns of two-point scaling give the numbers
		if values["raw_high"] == "" {
			return errors.New("linear scaling needs the columns Raw Low, Raw High, Scaled Low and Scaled High")
		}
		return nil
	}

	text, err := r.list.table.Decimal(strings.TrimLeft(cell, "xX×* "))
	if err != nil {
		return err
	}
	scale, err := strconv.ParseFloat(text, 64)
	isNegativeWhole := scale < 0 && scale == float64(int(scale))
	switch {
	case err != nil && strings.ContainsAny(cell, "/÷^"):
		return fmt.Errorf("%q is not a number; write the multiplier, such as 0.1 for a tenth", cell)
	case err != nil:
		text = cell // it may name the row of a scale factor
	case scale == 0:
		return errors.New("a scale of 0 makes every value 0; write 1 or nothing for no scaling, or all the digits if it was rounded")
	case isNegativeWhole && !slices.Contains(multiplierHeaders, fold(r.list.headers["scale"])):
		return fmt.Errorf(`%q may be a power of ten; write the multiplier, such as 0.1 for -1, or call the column "Scale" if it is one`,
			cell)
	}
	values["scale"] = text
	return nil
}

// markerSeparators leaves a bare comma alone, since it may be a decimal mark.
var markerSeparators = strings.NewReplacer(";", " ", "|", " ", ", ", " ", ",0x", " 0x")

func (r *rowReader) readMarkers(cell string) error {
	var markers []string
	for text := range strings.FieldsSeq(markerSeparators.Replace(cell)) {
		marker, err := r.list.table.Decimal(table.Whole(text))
		if err != nil {
			return err
		}
		markers = append(markers, marker)
	}
	r.entry.Values["invalid"] = strings.Join(markers, " ")
	return nil
}

func (r *rowReader) readBytes(cell string) error {
	size, err := strconv.Atoi(table.Whole(cell))
	if err != nil || size < 1 {
		return fmt.Errorf("%q is not a number of bytes", cell)
	}
	r.entry.Values["length"] = strconv.Itoa((size + 1) / 2)
	return nil
}

func (r *rowReader) readUnitID(cell string) error {
	unit := table.Whole(cell)
	if r.list.Unit != "" && r.list.Unit != unit {
		return fmt.Errorf("the list has points of units %s and %s, but is read from one device; give each unit its own list",
			r.list.Unit, unit)
	}
	r.list.Unit = unit
	return nil
}

// readType depends on the length, the order and the bits, so it does nothing after a mistake.
func (r *rowReader) readType() {
	cell := r.cell("type")
	if cell == "" || r.failed {
		return
	}
	values := r.entry.Values
	if err := applyType(cell, values); err != nil {
		r.refuse("type", err)
	}
	if err := checkBytes(r.cell(keyBytes), cell, values["length"]); err != nil {
		r.refuse(keyBytes, err)
	}
	if err := checkOrder(r.cell("order"), values["type"]); err != nil {
		r.refuse("order", err)
	}
	r.placement.widthFromLength = hasNoWidth(cell)
}

func (r *rowReader) readAddresses() {
	rowTable, err := r.readTable()
	if err != nil {
		r.refuse(keyTable, err)
		return
	}
	if err := r.readRegister(rowTable); err != nil {
		r.refuse("register", err)
	}
	if err := r.readScaleRegister(rowTable); err != nil {
		r.refuse("scale_register", err)
	}
}

// functionHeaders are the headers under which a number is a function code.
var functionHeaders = []string{"function", "functioncode", "fc", "功能码"}

// readTable returns the table that the row names, or 0.
func (r *rowReader) readTable() (register.Table, error) {
	cell := r.cell(keyTable)
	if cell == "" {
		return 0, nil
	}
	isFunction := slices.Contains(functionHeaders, fold(r.list.headers[keyTable]))
	return parseTable(table.Whole(cell), isFunction)
}

// readRegister fills in the register, and the bit if the address names one.
func (r *rowReader) readRegister(rowTable register.Table) error {
	cell := r.cell("register")
	if cell == "" {
		return errors.New("the point has no address")
	}
	values := r.entry.Values
	// For a numeric point, 40001.0 is a whole address that a spreadsheet printed with decimals, and not bit 0.
	isNumber := values["type"] != "" && values["type"] != "bool" && values["bits"] == ""
	if isNumber {
		cell = table.Whole(cell)
	}

	at, fromSetting, err := r.list.addresses.parse(cell, rowTable)
	if err != nil {
		return err
	}

	// A coil is a single bit already, so its .0 adds nothing.
	namesBit := at.Bit > 0 || at.Bit == 0 && !at.Table.Bits()
	if namesBit {
		bit := strconv.Itoa(at.Bit)
		if isNumber {
			return fmt.Errorf("%q names one bit, but the type is %s; make it bool, or give a field's width in a column Bits",
				cell, values["type"])
		}
		if values["bit"] != "" && values["bit"] != bit {
			return fmt.Errorf("%q names another bit than the column %s", cell, r.list.headers["bit"])
		}
		values["bit"] = bit
	}

	values["register"] = at.String()
	if at.Table.Bits() && values["order"] == "ABCD" {
		delete(values, "order")
	}
	r.placement.Span = at.Span
	r.placement.tableFromSetting = fromSetting
	return nil
}

func (r *rowReader) readScaleRegister(rowTable register.Table) error {
	cell := r.cell("scale_register")
	if cell == "" {
		return nil
	}
	at, _, err := r.list.addresses.parse(cell, rowTable)
	if err != nil {
		return err
	}
	if at.Bit >= 0 {
		return errors.New("a scale factor is a whole register, not a bit")
	}
	r.entry.Values["scale_register"] = at.String()
	return nil
}
