package ratio

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The bounds of a ratio. The largest in use are a few million.
const (
	minRatio = 1e-6
	maxRatio = 1e9
	// maxKilovolts is above every grid's voltage.
	maxKilovolts = 1500
	maxTextBytes = 100
)

// Decimal respells a number so that it has a decimal point, or refuses it as
// ambiguous. What a comma means depends on the file that the number is from.
type Decimal func(number string) (string, error)

const (
	numberPattern = `(\d[\d.,']*)`
	unitPattern   = `(k?[av])?`
	sidePattern   = numberPattern + ` ?` + unitPattern
)

var (
	signs = strings.NewReplacer("∶", "/", ":", "/", "∕", "/", "⁄", "/", "×", "x", "*", "x", "’", "'", "。", ".",
		"千伏", "kv", "伏", "v", "安", "a", "倍", "", "(", "", ")", "")
	spacedSlash   = regexp.MustCompile(` ?/ ?`)
	groupedDigits = regexp.MustCompile(`^\d{1,3}( \d{3})+\b`)
	plainNumber   = regexp.MustCompile(`^(?:x ?)?(\d[\d.,']*(?:e[-+]\d+)?)(?: ?x)?$`)
	oneSide       = regexp.MustCompile(`^` + sidePattern + `$`)
	fraction      = regexp.MustCompile(`^` + sidePattern + `/` + sidePattern + `$`)
	twoFractions  = regexp.MustCompile(`^(?:[cpv]t[ /]?)?([^/]+/[\d.,]+ ?(?:k?[av])?) ?[ ,;x、+&] ?(?:[cpv]t[ /]?)?([^/]+/[^/]+)$`)
	// dateOrTime is what spreadsheets make of 30/5 and 600:5, such as 30-May, 5月30日, 2026-05-30 and 600:05:00.
	dateOrTime = regexp.MustCompile(`^\d+(-\d+-|/\d+/|\.\d+\.)\d+(t.*| .*)?$|^\d+/0\d$|[年月日]|^\d+[-.] ?\pL{3,}|^\pL{3,}[-.] ?\d+$`)

	noTransformer = []string{"", "-", "--", "–", "—", "/", "n/a", "none", "direct", "无", "直通", "直接", "直连", "直接接入"}
)

// normalize reduces the ways to type a ratio to lower-case ASCII, with / between its sides.
func normalize(text string) string {
	text = signs.Replace(strings.ToLower(width.Fold.String(text)))
	text = spacedSlash.ReplaceAllString(strings.Join(strings.Fields(text), " "), "/")
	// A transformer between phase and earth has both of its voltages divided by √3.
	if strings.Count(text, "/√3") == 2 {
		text = strings.ReplaceAll(text, "/√3", "")
	}
	return groupedDigits.ReplaceAllStringFunc(text, func(digits string) string { return strings.ReplaceAll(digits, " ", "") })
}

// Parse reads a ratio of this kind: a number, or both sides as in "600/5", "600:5A"
// or "10kV/100V". The kind sdk.RatioCTPT is a multiplier. It returns 0 for a
// text such as "-", which says that there is no transformer.
func Parse(text string, kind sdk.Ratio, decimal Decimal) (float64, error) {
	if len(text) > maxTextBytes {
		return 0, fmt.Errorf("is longer than the limit of %d bytes; write a number, or both sides as in %s", maxTextBytes, example(kind))
	}
	value, err := parse(normalize(text), kind, decimal)
	if err != nil {
		return 0, fmt.Errorf("%q %w", text, err)
	}
	return value, nil
}

func example(kind sdk.Ratio) string {
	if kind == sdk.RatioPT {
		return `"10kV/100V"`
	}
	return `"600/5"`
}

func parse(text string, kind sdk.Ratio, decimal Decimal) (value float64, err error) {
	if slices.Contains(noTransformer, text) {
		return 0, nil
	}
	plain := plainNumber.FindStringSubmatch(text)
	sides := fraction.FindStringSubmatch(text)
	switch {
	case dateOrTime.MatchString(text):
		return 0, spreadsheetError(kind)
	case plain != nil:
		value, err = readNumber(plain[1], decimal)
		if isSerialDate(value) || isSerialTime(value) {
			return 0, spreadsheetError(kind)
		}
	case sides != nil:
		value, err = divide(side{sides[1], sides[2]}, side{sides[3], sides[4]}, kind, decimal)
	case oneSide.MatchString(text):
		return 0, fmt.Errorf("is only one side of the transformer; write both, as in %s", example(kind))
	default:
		return 0, fmt.Errorf("is not a ratio; write a number above 0, or both sides as in %s", example(kind))
	}
	if err == nil && !(value >= minRatio && value <= maxRatio) {
		return 0, fmt.Errorf("is not a ratio from %s to %s; write 1 where there is no transformer", Format(minRatio), Format(maxRatio))
	}
	return value, err
}

func spreadsheetError(kind sdk.Ratio) error {
	return fmt.Errorf("looks like a date or a time that a spreadsheet has made of a ratio; format the column as text, and type it again as in %s", example(kind))
}

// isSerialDate finds a spreadsheet's count of days for a date from 2000 to 2049. True ratios of that size are round.
func isSerialDate(n float64) bool {
	return n >= 36526 && n < 54789 && n == math.Trunc(n) && math.Mod(n, 50) != 0
}

// isSerialTime finds 600:5 or 600:1 that was taken for hours and minutes, and is shown in days.
func isSerialTime(days float64) bool {
	minutes := math.Round(days * 24 * 60)
	past := math.Mod(minutes, 60)
	return (past == 1 || past == 5) && math.Abs(days*24*60-minutes) < 0.001
}

func readNumber(text string, decimal Decimal) (float64, error) {
	respelled, err := decimal(text)
	if err != nil {
		return 0, fmt.Errorf("is not clear: %w", err)
	}
	n, err := strconv.ParseFloat(respelled, 64)
	if err != nil {
		return 0, fmt.Errorf("is not a ratio, since %s is not a number", text)
	}
	return n, nil
}

// side is the primary or the secondary rating of a transformer. Its unit can be empty.
type side struct{ number, unit string }

func (s side) kilo() bool { return strings.HasPrefix(s.unit, "k") }

// kindOfUnits returns the kind of transformer that the units tell, or "".
func kindOfUnits(units string) sdk.Ratio {
	switch {
	case strings.Contains(units, "v"):
		return sdk.RatioPT
	case strings.Contains(units, "a"):
		return sdk.RatioCT
	}
	return ""
}

func divide(primary, secondary side, kind sdk.Ratio, decimal Decimal) (float64, error) {
	units := primary.unit + secondary.unit
	switch {
	case strings.Contains(units, "a") && strings.Contains(units, "v"):
		return 0, errors.New("has amperes on one side and volts on the other; write the number by which the meter's values are multiplied")
	case kind == sdk.RatioCT && kindOfUnits(units) == sdk.RatioPT:
		return 0, errors.New("is in volts, so it belongs under pt_ratio")
	case kind == sdk.RatioPT && kindOfUnits(units) == sdk.RatioCT:
		return 0, errors.New("is in amperes, so it belongs under ct_ratio")
	case primary.kilo() && secondary.unit == "":
		return 0, errors.New(`has a unit on its first side only; give both, as in "10kV/100V"`)
	}
	high, err := readNumber(primary.number, decimal)
	if err != nil {
		return 0, err
	}
	low, err := readNumber(secondary.number, decimal)
	if err != nil {
		return 0, err
	}
	// A unit at the end alone, as in 10/0.1kV, is that of both sides.
	switch {
	case primary.unit == "" && secondary.kilo() && high > maxKilovolts:
		return 0, errors.New(`seems to have two units; give both, as in "10kV/100V"`)
	case primary.kilo() && !secondary.kilo():
		high = Product(high, 1000)
	case primary.unit != "" && !primary.kilo() && secondary.kilo():
		low = Product(low, 1000)
	}
	if high < low {
		return 0, fmt.Errorf("has its smaller side first; write the primary first and both in one unit, as in %s, or write a ratio below 1 as a number", example(kind))
	}
	return Quotient(high, low), nil
}

// Split tells which ratios a cell gives whose header names no one kind, such as
// CT/PT. It returns the text for each. A plain number is of the kind given.
func Split(text string, kindOfNumber sdk.Ratio) (map[sdk.Ratio]string, error) {
	normal := normalize(text)
	if both := twoFractions.FindStringSubmatch(normal); both != nil {
		first := kindOfFraction(both[1])
		second := kindOfFraction(both[2])
		switch {
		case first == sdk.RatioCT && second != sdk.RatioCT:
			return map[sdk.Ratio]string{sdk.RatioCT: both[1], sdk.RatioPT: both[2]}, nil
		case second == sdk.RatioCT && first != sdk.RatioCT:
			return map[sdk.Ratio]string{sdk.RatioPT: both[1], sdk.RatioCT: both[2]}, nil
		}
	} else if !fraction.MatchString(normal) || dateOrTime.MatchString(normal) {
		return map[sdk.Ratio]string{kindOfNumber: text}, nil
	} else if kind := kindOfFraction(normal); kind != "" {
		return map[sdk.Ratio]string{kind: text}, nil
	}
	return nil, fmt.Errorf(`%q does not say which transformer it is of; add the unit, as in "600/5A" or "10000/100V", or use the columns ct_ratio and pt_ratio`, text)
}

// kindOfFraction goes by the units, or else by the 5 A or 1 A for which current transformers are made.
func kindOfFraction(text string) sdk.Ratio {
	sides := fraction.FindStringSubmatch(strings.TrimSpace(text))
	if sides == nil {
		return ""
	}
	kind := kindOfUnits(sides[2] + sides[4])
	if kind == "" && (sides[3] == "5" || sides[3] == "1") {
		return sdk.RatioCT
	}
	return kind
}

// IsNumber reports whether a text is one number, and not both sides of a transformer.
func IsNumber(text string) bool { return plainNumber.MatchString(normalize(text)) }
