package ropemodel

import "math"

// splitMixIncrement is SplitMix64's increment, and mix its finalizer. Together they give
// the nth random number without the ones before it.
const splitMixIncrement = 0x9E3779B97F4A7C15

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

// uniform turns random bits into a number in [0, 1).
func uniform(bits uint64) float64 { return float64(bits>>11) / (1 << 53) }

// approxNormal sums four random bytes, which is nearly normal out to 3.4 times
// approxNormalDeviation and never beyond.
func approxNormal(bits uint32) float64 {
	pairs := bits&0x00FF00FF + bits>>8&0x00FF00FF
	return float64(int32(pairs&0xFFFF+pairs>>16) - meanOfFourBytes)
}

const (
	meanOfFourBytes       = 510
	approxNormalDeviation = 147.8
)

// unitNoise returns the noise of one sample on one channel, with a standard deviation of 1.
func unitNoise(seed uint64, sample int64, channel int) float64 {
	bits := mix(mix(seed) + uint64(sample)*splitMixIncrement)
	return approxNormal(uint32(bits>>(32*channel))) / approxNormalDeviation
}

// smoothNoise is a smooth curve through a random height in [-1, 1] at each whole x.
func smoothNoise(seed uint64, x float64) float64 {
	whole := math.Floor(x)
	at := mix(seed) + uint64(int64(whole))*splitMixIncrement
	from := uniform(mix(at))
	to := uniform(mix(at + splitMixIncrement))
	return 2*(from+(to-from)*smoothStep(x-whole)) - 1
}

// smoothStep rises from 0 to 1 as u does, and is level at both ends.
func smoothStep(u float64) float64 { return u * u * (3 - 2*u) }
