package ratio

import "testing"

func TestRoundKeepsSignificantDigits(t *testing.T) {
	for _, c := range []struct {
		value  float64
		digits int
		want   float64
	}{
		{0.30000000000000004, ReliableDigits, 0.3},
		{-2.0 / 3, 10, -0.6666666667},
		{123456789012, 10, 123456789000},
		{0, 10, 0},
	} {
		if got := Round(c.value, c.digits); got != c.want {
			t.Errorf("%v to %d digits is %v, want %v", c.value, c.digits, got, c.want)
		}
	}
}

func TestToDecimalIsTheShortest(t *testing.T) {
	for value, want := range map[float64]string{
		100:                 "100",
		-12.34:              "-12.34",
		1e-9:                "0.000000001",
		1e18:                "1000000000000000000",
		0.30000000000000004: "0.30000000000000004",
	} {
		if got := ToDecimal(value); got.String() != want || got.Exponent() > 0 {
			t.Errorf("%v gives %s with the exponent %d, want %s", value, got, got.Exponent(), want)
		}
	}
}
