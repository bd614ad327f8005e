package codec

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	exact "github.com/shopspring/decimal"
)

// Scale multiplies and adds in decimal and rounds once, so that 219 × 0.1 is
// 21.9, where binary floats give 21.900000000000002.
type Scale struct {
	factor, offset decimal
	// Two-point scaling uses these instead, since a slope such as 100/27648 has no finite decimal form.
	slope, intercept *big.Rat
	whole            wholeLine
}

// NewScale returns a Scale for a finite factor and offset, or nil if they are 1 and 0.
func NewScale(factor, offset float64) *Scale {
	if factor == 1 && offset == 0 {
		return nil
	}
	return &Scale{factor: shortestDecimal(factor, 64), offset: shortestDecimal(offset, 64)}
}

// Identity returns a Scale that only makes the number a float.
func Identity() *Scale { return &Scale{factor: wholeDecimal(1)} }

// NewLine returns the Scale that takes rawLow to low and rawHigh to high. The
// numbers are finite, and the raw ones differ.
func NewLine(rawLow, rawHigh, low, high float64) *Scale {
	rat := func(f float64) *big.Rat { return shortestDecimal(f, 64).exact().Rat() }
	slope := new(big.Rat).Sub(rat(high), rat(low))
	slope.Quo(slope, new(big.Rat).Sub(rat(rawHigh), rat(rawLow)))
	intercept := new(big.Rat).Sub(rat(low), new(big.Rat).Mul(slope, rat(rawLow)))
	return &Scale{slope: slope, intercept: intercept, whole: newWholeLine(slope, intercept)}
}

// wholeLine is (n × factor + offset) / divisor, in whole numbers. Its divisor is 0 if they are too large for a float64.
type wholeLine struct {
	factor, offset, divisor float64
}

func newWholeLine(slope, intercept *big.Rat) wholeLine {
	product := func(a, b *big.Int) float64 {
		f, _ := new(big.Int).Mul(a, b).Float64()
		return f
	}
	line := wholeLine{
		factor:  product(slope.Num(), intercept.Denom()),
		offset:  product(intercept.Num(), slope.Denom()),
		divisor: product(slope.Denom(), intercept.Denom()),
	}
	if max(math.Abs(line.factor), math.Abs(line.offset), line.divisor) >= maxWhole {
		return wholeLine{}
	}
	return line
}

// applyLine rounds once. It needs big numbers only where a float64 cannot hold the dividend exactly.
func (s *Scale) applyLine(d decimal) float64 {
	product := d.signed() * s.whole.factor
	if d.exponent == 0 && s.whole.divisor != 0 && math.Abs(product)+math.Abs(s.whole.offset) < maxWhole {
		if dividend := product + s.whole.offset; dividend != 0 {
			return dividend / s.whole.divisor
		}
		return 0 // and never -0
	}
	r := d.exact().Rat()
	r.Mul(r, s.slope)
	r.Add(r, s.intercept)
	f, _ := r.Float64()
	return f
}

// A float64 holds every whole number below maxWhole, and every power of ten up
// to maxPower, exactly. Within those bounds its arithmetic is as good as that
// of big numbers, and allocates nothing.
const (
	maxWhole = 1 << 53
	maxPower = 22
)

func (s *Scale) apply(d decimal) float64 {
	if s.slope != nil {
		return s.applyLine(d)
	}

	// The product and the offset are brought to one exponent, so that they add as whole numbers.
	product := d.signed() * s.factor.signed()
	offset := s.offset.signed()
	exponent := d.exponent + s.factor.exponent
	shift := exponent - s.offset.exponent
	switch {
	case offset == 0:
	case shift > 0:
		product *= math.Pow10(shift)
		exponent = s.offset.exponent
	default:
		offset *= math.Pow10(-shift)
	}
	if math.Abs(product)+math.Abs(offset) < maxWhole && max(exponent, -exponent) <= maxPower {
		return timesPower(product+offset, exponent)
	}
	return d.exact().Mul(s.factor.exact()).Add(s.offset.exact()).InexactFloat64()
}

func timesPower(f float64, exponent int) float64 {
	if exponent < 0 {
		return f / math.Pow10(-exponent)
	}
	return f * math.Pow10(exponent)
}

// decimal is ±digits × 10^exponent.
type decimal struct {
	digits   uint64
	exponent int
	negative bool
}

func wholeDecimal(n int64) decimal {
	if n < 0 {
		return decimal{digits: -uint64(n), negative: true}
	}
	return decimal{digits: uint64(n)}
}

func (d decimal) signed() float64 {
	if d.negative {
		return -float64(d.digits)
	}
	return float64(d.digits)
}

func (d decimal) exact() exact.Decimal {
	digits := new(big.Int).SetUint64(d.digits)
	if d.negative {
		digits.Neg(digits)
	}
	return exact.NewFromBigInt(digits, int32(d.exponent))
}

func (d decimal) float() float64 {
	if d.digits < maxWhole && max(d.exponent, -d.exponent) <= maxPower {
		return timesPower(d.signed(), d.exponent)
	}
	return d.exact().InexactFloat64()
}

// shortestDecimal returns the shortest decimal that rounds to f at this width, which
// is what the device's display shows. f is finite.
func shortestDecimal(f float64, width int) decimal {
	var buffer [32]byte
	if width > 16 {
		return parseScientific(strconv.AppendFloat(buffer[:0], f, 'e', -1, width))
	}
	// The shortest form of a large float16 drops digits that are exact: 65504 would become 65500.
	if f == math.Trunc(f) {
		return wholeDecimal(int64(f))
	}
	for decimals := 0; ; decimals++ {
		d := parseScientific(strconv.AppendFloat(buffer[:0], f, 'e', decimals, 64))
		if bitsOf(d.float(), 16) == bitsOf(f, 16) {
			return d
		}
	}
}

// parseScientific reads what strconv writes in its format 'e'.
func parseScientific(text []byte) decimal {
	var d decimal
	mantissa, power, _ := bytes.Cut(text, []byte("e"))
	mantissa, d.negative = bytes.CutPrefix(mantissa, []byte("-"))
	d.exponent, _ = strconv.Atoi(string(power))
	for i, c := range mantissa {
		if c != '.' {
			d.digits = 10*d.digits + uint64(c-'0')
		}
		if i > 1 { // a digit after the point
			d.exponent--
		}
	}
	return d
}
