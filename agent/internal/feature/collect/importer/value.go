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

// maxTextBytes is the longest text value, the same limit as for a value from a plugin.
const maxTextBytes = 4096

var (
	// quantity splits a number from the unit after it.
	quantity = regexp.MustCompile(`^([-+]?[.,]?\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?)\s*(.*)$`)
	// ambiguous has one mark, which may be decimal or may separate thousands.
	ambiguous = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.,])\d{3}$`)
	// thousands has a mark more than once, so that it cannot be decimal.
	thousands = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3}){2,}|(?:\.\d{3}){2,})$`)
	// rounded is how a spreadsheet shows, and saves, a number too long for its cell.
	rounded = regexp.MustCompile(`^[-+]?\d\.(\d+)E\+(\d\d)$`)

	unitSpelling = strings.NewReplacer(" ", "", "°", "", "deg", "", "·", "", "^", "")
	plainMarks   = strings.NewReplacer("−", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ")
	noMarks      = strings.NewReplacer(".", "", ",", "")

	boolWords = map[string]bool{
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
	// unitReported is set once a mistake has said that the header's unit is wrong.
	unitReported bool
	// decimalComma and decimalDot say which marks some cell clearly uses as the decimal one.
	decimalComma, decimalDot bool
	finest                   float64 // 0 until finestStep has worked it out
}

func newColumn(t *table.Table, index int, point, unit string) *column {
	c := &column{table: t, index: index, header: t.Header.Cells[index], point: point, unit: unit}
	for _, row := range t.Rows {
		number, _ := splitQuantity(row.Cells[index])
		last := strings.LastIndexAny(number, ".,")
		if last < 0 || ambiguous.MatchString(number) {
			continue
		}

		// The last mark is the decimal one, unless it separates thousands. Then the other mark is.
		isComma := number[last] == ','
		if thousands.MatchString(number) {
			isComma = !isComma
		}
		if isComma {
			c.decimalComma = true
		} else {
			c.decimalDot = true
		}
	}
	return c
}

// splitQuantity returns empty strings for a cell that does not begin with a number.
func splitQuantity(cell string) (number, unit string) {
	match := quantity.FindStringSubmatch(plainMarks.Replace(width.Fold.String(cell)))
	if match == nil {
		return "", ""
	}
	return match[1], match[2]
}

// isBlank reports whether a cell is empty, or says that it has no number.
func isBlank(cell string) bool {
	switch strings.ToLower(cell) {
	case "", "-", "--", "---", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none":
		return true
	}
	return false
}

// sameUnit ignores letter case, except where it tells milli from mega.
func sameUnit(a, b string) bool {
	a = unitSpelling.Replace(norm.NFKC.String(a))
	b = unitSpelling.Replace(norm.NFKC.String(b))
	if !strings.EqualFold(a, b) {
		return false
	}

	// In m3, the m is no prefix.
	hasPrefixM := len(a) > 1 && (a[0] == 'm' || a[0] == 'M') && a[1] > '9'
	return !hasPrefixM || a[0] == b[0]
}

// parse returns no value for a blank cell, and an error that wraps errMarker for a no-value marker.
func (c *column) parse(cell string, point sdk.Point, limits sdk.Limits) (sdk.Value, error) {
	switch {
	case len(cell) > maxTextBytes:
		return sdk.Value{}, fmt.Errorf("the cell is longer than the limit of %d bytes", maxTextBytes)
	case point.Type == sdk.String && cell != "":
		return sdk.StringValue(cell), nil
	case isBlank(cell):
		return sdk.Value{}, nil
	case point.Type == sdk.Bool:
		return parseBool(cell)
	}
	return c.parseNumber(cell, point, limits)
}

func parseBool(cell string) (sdk.Value, error) {
	value, ok := boolWords[strings.ToLower(table.Whole(cell))]
	if !ok {
		return sdk.Value{}, fmt.Errorf("%q is not true or false", cell)
	}
	return sdk.BoolValue(value), nil
}

func (c *column) parseNumber(cell string, point sdk.Point, limits sdk.Limits) (sdk.Value, error) {
	written, unit := splitQuantity(cell)
	wantUnit := cmp.Or(point.Unit, c.unit)
	if written == "" || unit != "" && !sameUnit(unit, wantUnit) {
		if wantUnit != "" {
			return sdk.Value{}, fmt.Errorf("%q is not a number in %s", cell, wantUnit)
		}
		return sdk.Value{}, fmt.Errorf("%q is not a number", cell)
	}

	number, err := c.normalize(written, point.Type)
	if err != nil {
		return sdk.Value{}, err
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsInf(value, 0) {
		return sdk.Value{}, fmt.Errorf("%q is not a number", cell)
	}

	if err := c.checkLimits(number, value, point, limits); err != nil {
		return sdk.Value{}, err
	}
	if point.Counter && hasLostDigits(number) {
		return sdk.Value{}, fmt.Errorf("%q %w", cell, errLostDigits)
	}
	if point.Type == sdk.Float {
		return sdk.FloatValue(value), nil
	}
	return parseWhole(cell, number, point)
}

// hasLostDigits reports whether a spreadsheet has shortened a number to fewer digits than its whole part has.
func hasLostDigits(number string) bool {
	match := rounded.FindStringSubmatch(number)
	if match == nil {
		return false
	}
	fraction := match[1]
	exponent := match[2]
	return len(fraction) < atoi(exponent)
}

// parseWhole reads the normalized number of a cell for a point of whole numbers, without rounding it to a float.
func parseWhole(cell, number string, point sdk.Point) (sdk.Value, error) {
	whole, fraction, _ := strings.Cut(number, ".")
	hasFraction := strings.Trim(fraction, "0") != ""

	if point.Type == sdk.Uint {
		n, err := strconv.ParseUint(strings.TrimPrefix(whole, "+"), 10, 64)
		if err != nil || hasFraction {
			return sdk.Value{}, fmt.Errorf("%q does not fit %s, which is a whole number from 0, of 64 bits", cell, point.Name)
		}
		return sdk.UintValue(n), nil
	}

	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || hasFraction || point.Type != sdk.Int {
		return sdk.Value{}, fmt.Errorf("%q does not fit %s, which is a whole number of 64 bits", cell, point.Name)
	}
	return sdk.IntValue(n), nil
}

// normalize rewrites a number with a decimal point and no separators. Meters count in thousandths, so the ambiguous
// "1,234" is common. The marks in the column's other cells decide it where they can.
func (c *column) normalize(number string, pointType sdk.Type) (string, error) {
	if thousands.MatchString(number) {
		return noMarks.Replace(number), nil
	}
	match := ambiguous.FindStringSubmatch(number)
	if match == nil {
		return c.table.Decimal(number)
	}

	isComma := match[1] == ","
	columnIsClear := c.decimalComma != c.decimalDot
	switch {
	case columnIsClear && c.decimalComma == isComma:
		return strings.Replace(number, ",", ".", 1), nil
	case columnIsClear && pointType != sdk.Float:
		return noMarks.Replace(number), nil
	case c.decimalComma || pointType != sdk.Float:
		// The mark may well separate thousands, yet one cell typed in another style looks the same.
		return "", fmt.Errorf("%q can be read in two ways; write %s if it is thousands, or %s0 if it is a decimal",
			number, noMarks.Replace(number), number)
	}
	return c.table.Decimal(number)
}

// atoi is for digits that a pattern has matched; "" is 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
