package ratio

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAProductIsThatOfTheDecimals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		value := decimal.New(random.Int64N(1<<33)-1<<32, -random.Int32N(5))
		factor := decimal.New(1+random.Int64N(100_000), -random.Int32N(2))
		got := Product(value.InexactFloat64(), factor.InexactFloat64())
		want := value.Mul(factor).InexactFloat64()
		if got != want {
			t.Fatalf("%v × %v is %v, want %v", value, factor, got, want)
		}
	}
}

func TestMultiply(t *testing.T) {
	for _, c := range []struct {
		value  sdk.Value
		factor float64
		stored sdk.Type
		want   sdk.Value // none for an error
	}{
		{sdk.FloatValue(12.34), 120, sdk.Float, sdk.FloatValue(1480.8)},
		{sdk.FloatValue(110), Quotient(10000, 110), sdk.Float, sdk.FloatValue(10000)},
		{sdk.IntValue(-1<<53 - 1), 120, sdk.Int, sdk.IntValue((-1<<53 - 1) * 120)},
		{sdk.UintValue(1<<62 + 1), 3, sdk.Uint, sdk.UintValue(3<<62 + 3)},
		{sdk.IntValue(3), 1.5, sdk.Float, sdk.FloatValue(4.5)},
		{sdk.IntValue(3), 1, sdk.Float, sdk.FloatValue(3)},
		{sdk.BoolValue(true), 2, sdk.Bool, sdk.BoolValue(true)},
		{sdk.IntValue(1 << 62), 2, sdk.Int, sdk.Value{}},
		{sdk.IntValue(math.MinInt64), 2, sdk.Int, sdk.Value{}},
		{sdk.UintValue(1 << 63), 2, sdk.Uint, sdk.Value{}},
		{sdk.FloatValue(math.MaxFloat64), 2, sdk.Float, sdk.Value{}},
	} {
		if got, err := Multiply(c.value, c.factor, c.stored); got != c.want || (err != nil) != c.want.IsZero() {
			t.Errorf("%v × %v is %v (%v), want %v", c.value, c.factor, got, err, c.want)
		}
	}
}

func TestEachValueAndSuspectOfAReadingGetsItsOwnRatio(t *testing.T) {
	source := &sdk.Source{
		Points: []sdk.Point{{Type: sdk.Float}, {Type: sdk.Int}, {Type: sdk.Float}, {Type: sdk.Float}, {Type: sdk.Int}},
		Meter: &sdk.Meter{
			CT:     120,
			PT:     100,
			Points: []sdk.Metering{{Ratio: "ct"}, {Ratio: "pt"}, {Ratio: "ct_pt"}, {}, {Ratio: "ct"}},
		},
	}
	r := &sdk.Reading{Source: source, Values: []sdk.Value{
		sdk.FloatValue(0.5), sdk.IntValue(99), sdk.FloatValue(12.34), sdk.FloatValue(50), sdk.IntValue(math.MaxInt64),
	}}
	r.SetProblem(2, sdk.Uncertain, "doubted")
	Apply(r)
	values := []sdk.Value{sdk.FloatValue(60), sdk.IntValue(9900), {}, sdk.FloatValue(50), {}}
	problems := []sdk.Problem{
		{Point: 2, Quality: sdk.Uncertain, Reason: "doubted", Suspect: sdk.FloatValue(148080)},
		{Point: 4, Quality: sdk.BadSensorFailure, Reason: "9223372036854775807 times the ratio 120 is too large for a point of type int"},
	}
	if !reflect.DeepEqual(r.Values, values) || !reflect.DeepEqual(r.Problems, problems) {
		t.Errorf("the values are %v, and the problems %v", r.Values, r.Problems)
	}
}
