package importer

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

var (
	// quantity parts a number from the unit after it.
	quantity = regexp.MustCompile(`^([-+]?[.,]?\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?)\s*(.*)$`)
	// doubtful has one mark, which may be decimal or may separate thousands.
	doubtful = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.,])\d{3}$`)
	// thousands has a mark more than once, so that it cannot be decimal.
	thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3}){2,}|(?:\.\d{3}){2,})$`)
	// rounded is how a spreadsheet shows, and saves, a number too long for its cell.
	rounded = regexp.MustCompile(`^[-+]?\d\.(\d+)E\+(\d\d)$`)

	unitSpelling = strings.NewReplacer(" ", "", "°", "", "deg", "", "·", "", "^", "")
	plainMarks   = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ")
	noMarks      = strings.NewReplacer(".", "", ",", "")
	truth        = map[string]bool{
		"true":  true,
		"1":     true,
		"on":    true,
		"yes":   true,
		"是":     true,
		"false": false,
		"0":     false,
		"off":   false,
		"no":    false,
		"否":     false,
	}
)

// column is a column that holds a point.
type column struct {
	table               *table.Table
	index               int
	header, point, unit string
	wrongUnit           bool
	// comma and dot say which marks some cell uses as the decimal one beyond doubt.
	comma, dot bool
	finest     float64 // 0 until finestStep has worked it out
}

func newColumn(t *table.Table, index int, point, unit string) *column {
	c := &column{table: t, index: index, header: t.Header.Cells[index], point: point, unit: unit}
	for _, r := range t.Rows {
		number, _ := splitQuantity(r.Cells[index])
		at := strings.LastIndexAny(number, ".,")
		if at < 0 || doubtful.MatchString(number) {
			continue
		}
		if (number[at] == ',') != thousands.MatchString(number) {
			c.comma = true
		} else {
			c.dot = true
		}
	}
	return c
}

func splitQuantity(cell string) (number, unit string) {
	m := quantity.FindStringSubmatch(plainMarks.Replace(width.Fold.String(cell)))
	if m == nil {
		return "", ""
	}
	return m[1], m[2]
}

// blank reports whether a cell is empty, or says that it has no number.
func blank(cell string) bool {
	switch strings.ToLower(cell) {
	case "", "-", "--", "---", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none":
		return true
	}
	return false
}

// sameUnit forgives letter case, except where it tells milli from mega.
func sameUnit(a, b string) bool {
	a = unitSpelling.Replace(norm.NFKC.String(a))
	b = unitSpelling.Replace(norm.NFKC.String(b))
	if len(a) > 1 && len(b) > 1 && (a[0] == 'm' && b[0] == 'M' || a[0] == 'M' && b[0] == 'm') && a[1] > '9' {
		return false
	}
	return strings.EqualFold(a, b)
}

// maxTextBytes is the longest text that the agent takes from a plugin too.
const maxTextBytes = 4096

// value returns an error that wraps errMarker for a no-value marker.
func (c *column) value(cell string, p sdk.Point, limits sdk.Limits) (sdk.Value, error) {
	switch {
	case len(cell) > maxTextBytes:
		return sdk.Value{}, fmt.Errorf("the cell is longer than the limit of %d bytes", maxTextBytes)
	case p.Type == sdk.String && cell != "":
		return sdk.StringValue(cell), nil
	case blank(cell):
		return sdk.Value{}, nil
	case p.Type == sdk.Bool:
		if v, ok := truth[strings.ToLower(table.Whole(cell))]; ok {
			return sdk.BoolValue(v), nil
		}
		return sdk.Value{}, fmt.Errorf("%q is not true or false", cell)
	}
	number, unit := splitQuantity(cell)
	if want := cmp.Or(p.Unit, c.unit); number == "" || unit != "" && !sameUnit(unit, want) {
		if want != "" {
			return sdk.Value{}, fmt.Errorf("%q is not a number in %s", cell, want)
		}
		return sdk.Value{}, fmt.Errorf("%q is not a number", cell)
	}
	number, err := c.decimal(number, p.Type)
	if err != nil {
		return sdk.Value{}, err
	}
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsInf(f, 0) {
		return sdk.Value{}, fmt.Errorf("%q is not a number", cell)
	}
	if err := c.checkLimits(number, f, p, limits); err != nil {
		return sdk.Value{}, err
	}
	if m := rounded.FindStringSubmatch(number); m != nil && p.Counter && len(m[1]) < atoi(m[2]) {
		return sdk.Value{}, fmt.Errorf("%q has lost its last digits; format the column as a number and save the file again", cell)
	}
	if p.Type == sdk.Float {
		return sdk.FloatValue(f), nil
	}
	if whole, fraction, _ := strings.Cut(number, "."); strings.Trim(fraction, "0") == "" {
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil && p.Type == sdk.Int {
			return sdk.IntValue(n), nil
		}
		if n, err := strconv.ParseUint(strings.TrimPrefix(whole, "+"), 10, 64); err == nil && p.Type == sdk.Uint {
			return sdk.UintValue(n), nil
		}
	}
	if p.Type == sdk.Uint {
		return sdk.Value{}, fmt.Errorf("%q does not fit %s, which is a whole number from 0, of 64 bits", cell, p.Name)
	}
	return sdk.Value{}, fmt.Errorf("%q does not fit %s, which is a whole number of 64 bits", cell, p.Name)
}

// decimal respells a number with a decimal point. Meters count in thousandths,
// so "1,234" is common, and the rest of its column is asked before giving up.
func (c *column) decimal(number string, t sdk.Type) (string, error) {
	if thousands.MatchString(number) {
		return noMarks.Replace(number), nil
	}
	m := doubtful.FindStringSubmatch(number)
	switch {
	case m == nil:
	case c.comma != c.dot && c.comma == (m[1] == ","):
		return strings.Replace(number, ",", ".", 1), nil
	case c.comma != c.dot && t != sdk.Float:
		return noMarks.Replace(number), nil
	case c.comma || t != sdk.Float:
		// The mark may well separate thousands, yet one cell typed in another style looks the same.
		return "", fmt.Errorf("%q can be read in two ways; write %s if it is thousands, or %s0 if it is a decimal", number, noMarks.Replace(number), number)
	}
	return c.table.Decimal(number)
}

// atoi is for digits that a pattern has matched; "" is 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
