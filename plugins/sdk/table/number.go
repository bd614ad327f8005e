package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"
)

var (
	// decimal matches a number with one point or comma in it, and perhaps an exponent or a unit.
	decimal = regexp.MustCompile(`^([-+]?\d*)([.,])(\d+)([^.,]*)$`)
	// ambiguous matches a number such as 1,234, whose separator could be for decimals or for thousands.
	ambiguous = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}([^\deE]|$)`)
	// grouped matches a number that certainly has thousands separators: either a different decimal separator follows
	// them, or they are spaces or apostrophes.
	grouped    = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+(\.\d+)|(?:\.\d{3})+(,\d+)|(?:[\pZ'’]\d{3})+([.,]\d+)?)$`)
	separators = regexp.MustCompile(`[.,\pZ'’]`)
	// zeroFraction is a whole number from a column that was formatted with decimals.
	zeroFraction = regexp.MustCompile(`^([-+]?\d+)[.,]0+$`)
	dottedDate   = regexp.MustCompile(`^\d\d?\. ?\d\d?\. ?(\d\d){1,2}(\s|,|$)`)
)

// Decimal respells a cell that holds a number, with or without a unit, so that it has a decimal point: "0,1" becomes
// "0.1", and "1.250,5" becomes "1250.5". It refuses a number whose separator could also be for thousands. That is
// always so for "1,234". It is so for "1.234" in a file that looks as if it was saved in a locale with a decimal comma:
// one separated by semicolons, or by tabs with dates such as 31.12.2026. A cell that is not a number is left for the
// caller to refuse.
func (t *Table) Decimal(cell string) (string, error) {
	cell = toASCII(cell)
	if m := grouped.FindStringSubmatch(cell); m != nil {
		fraction := m[1] + m[2] + m[3]
		whole := separators.ReplaceAllString(strings.TrimSuffix(cell, fraction), "")
		return whole + strings.Replace(fraction, ",", ".", 1), nil
	}
	m := decimal.FindStringSubmatch(cell)
	if m == nil {
		return cell, nil
	}
	whole := m[1]
	separator := m[2]
	fraction := m[3]
	rest := m[4]
	if ambiguous.MatchString(cell) && (separator == "," || t.mayGroupWithDots()) {
		asThousands := whole + fraction + rest
		asDecimal := whole + separator + fraction + "0" + rest
		return "", fmt.Errorf("%q can be read in two ways; write %s or %s", cell, asThousands, asDecimal)
	}
	return whole + "." + fraction + rest, nil
}

func (t *Table) mayGroupWithDots() bool {
	if t.separator == ';' {
		return true
	}
	return t.separator == '\t' && len(t.Rows) > 0 && slices.ContainsFunc(t.Rows[0].Cells, dottedDate.MatchString)
}

// Whole respells a cell that holds a whole number without its empty fraction:
// "7.0" becomes "7". Anything else, "7.000" too, is left for the caller to refuse.
func Whole(cell string) string {
	cell = toASCII(cell)
	if m := zeroFraction.FindStringSubmatch(cell); m != nil && !ambiguous.MatchString(cell) {
		return m[1]
	}
	return cell
}

// toASCII undoes the wide digits of East Asian keyboards and the typographer's minus.
func toASCII(cell string) string {
	return strings.ReplaceAll(width.Fold.String(cell), "−", "-")
}
