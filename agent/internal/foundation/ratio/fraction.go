package ratio

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
)

// Fraction is a factor kept as two numbers, so that 4/3 is exact. The zero Fraction is one that was not given.
type Fraction struct {
	Numerator, Denominator decimal.Decimal
}

// decimalPattern has no exponent, with which a few bytes could ask for a billion digits.
var decimalPattern = regexp.MustCompile(`^[-+]?([0-9]{1,20}(\.[0-9]{0,20})?|\.[0-9]{1,20})$`)

// ParseDecimal reads a number that has no exponent and no grouped digits.
func ParseDecimal(text string) (decimal.Decimal, bool) {
	text = strings.TrimSpace(text)
	if !decimalPattern.MatchString(text) {
		return decimal.Decimal{}, false
	}
	number, err := decimal.NewFromString(text)
	return number, err == nil
}

// ParseFraction reads 1.25, -1, 4/3 or 30%. Its denominator is above 0, and its numerator can be 0.
func ParseFraction(text string) (Fraction, error) {
	above, below := splitFraction(text)
	numerator, numeratorOK := ParseDecimal(above)
	denominator, denominatorOK := ParseDecimal(below)
	if !numeratorOK || !denominatorOK {
		return Fraction{}, fmt.Errorf("%.50q is not a factor; write a number such as 1.25, or a fraction such as 4/3", text)
	}
	if denominator.IsZero() {
		return Fraction{}, fmt.Errorf("%q divides by 0", text)
	}
	if denominator.IsNegative() {
		return Fraction{Numerator: numerator.Neg(), Denominator: denominator.Neg()}, nil
	}
	return Fraction{Numerator: numerator, Denominator: denominator}, nil
}

func splitFraction(text string) (numerator, denominator string) {
	if above, below, ok := strings.Cut(text, "/"); ok {
		return above, below
	}
	if percent, ok := strings.CutSuffix(strings.TrimSpace(text), "%"); ok {
		return percent, "100"
	}
	return text, "1"
}

// IsZero reports whether no factor was given.
func (f Fraction) IsZero() bool { return f.Denominator.IsZero() }

// Equal reports whether two factors have the same value, however they were written.
func (f Fraction) Equal(other Fraction) bool {
	return f.IsZero() == other.IsZero() && f.Numerator.Mul(other.Denominator).Equal(other.Numerator.Mul(f.Denominator))
}

// String returns what ParseFraction reads, or "" for the zero Fraction.
func (f Fraction) String() string {
	switch {
	case f.IsZero():
		return ""
	case f.Denominator.Equal(decimal.NewFromInt(1)):
		return f.Numerator.String()
	}
	return f.Numerator.String() + "/" + f.Denominator.String()
}

// MarshalText makes a factor a text in JSON.
func (f Fraction) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (f *Fraction) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*f = Fraction{}
		return nil
	}
	var err error
	*f, err = ParseFraction(string(text))
	return err
}
