package codec

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestTwoPointScalingInFloatsGivesWhatBigNumbersGive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func() float64 { return float64(random.IntN(60_000)-30_000) / math.Pow10(random.IntN(4)) }
	for range 200 {
		rawLow := number()
		quick := NewLine(rawLow, rawLow+float64(1+random.IntN(65_535)), number(), number())
		exact := &Scale{slope: quick.slope, intercept: quick.intercept}
		for range 50 {
			raw := wholeDecimal(int64(random.Uint64()) >> random.IntN(64))
			got := quick.apply(raw)
			want := exact.apply(raw)
			if math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%+v × %v + %v is %v, want %v", raw, quick.slope, quick.intercept, got, want)
			}
		}
	}
}
