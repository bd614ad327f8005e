package correction

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
)

// Factor is a fraction, so that 4/3 is exact. The zero Factor is one that was not given.
type Factor struct {
	Numerator, Denominator decimal.Decimal
}

// plainNumber has no exponent, with which a few bytes could ask for a billion digits.
var plainNumber = regexp.MustCompile(`^[-+]?([0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20})$`)

func parseNumber(text string) (number decimal.Decimal, ok bool) {
	text = strings.TrimSpace(text)
	if !plainNumber.MatchString(text) {
		return number, false
	}
	number, err := decimal.NewFromString(text)
	return number, err == nil
}

// groupedNumber has a comma between each three digits, as tables print a reading.
var groupedNumber = regexp.MustCompile(`^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$`)

// parseReading refuses a decimal comma where it can tell one. An exchange's check against the stored values doubts the rest.
func parseReading(text string) (number decimal.Decimal, ok bool) {
	if groupedNumber.MatchString(strings.TrimSpace(text)) {
		text = strings.ReplaceAll(text, ",", "")
	}
	return parseNumber(text)
}

// ParseFactor reads 1.25, -1, 4/3 or 30%. Its denominator is above 0, and its numerator can be 0.
func ParseFactor(text string) (Factor, error) {
	above, below, isFraction := strings.Cut(text, "/")
	if !isFraction {
		below = "1"
		if percent, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%"); isPercent {
			above = percent
			below = "100"
		}
	}
	numerator, aboveOK := parseNumber(above)
	denominator, belowOK := parseNumber(below)
	if !aboveOK || !belowOK {
		return Factor{}, fmt.Errorf("%.50q is not a factor; write a number such as 1.25, or a fraction such as 4/3", text)
	}
	if denominator.IsZero() {
		return Factor{}, fmt.Errorf("%q divides by 0", text)
	}
	if denominator.IsNegative() {
		return Factor{numerator.Neg(), denominator.Neg()}, nil
	}
	return Factor{numerator, denominator}, nil
}

// IsZero reports whether no factor was given.
func (f Factor) IsZero() bool { return f.Denominator.IsZero() }

// Equal reports whether two factors have the same value, however they were written.
func (f Factor) Equal(other Factor) bool {
	return f.IsZero() == other.IsZero() && f.Numerator.Mul(other.Denominator).Equal(other.Numerator.Mul(f.Denominator))
}

// String returns what ParseFactor reads, or "" for the zero Factor.
func (f Factor) String() string {
	switch {
	case f.IsZero():
		return ""
	case f.Denominator.Equal(decimal.NewFromInt(1)):
		return f.Numerator.String()
	}
	return f.Numerator.String() + "/" + f.Denominator.String()
}

// MarshalText makes a factor a text in JSON.
func (f Factor) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (f *Factor) UnmarshalText(text []byte) (err error) {
	*f = Factor{}
	if len(text) > 0 {
		*f, err = ParseFactor(string(text))
	}
	return err
}
