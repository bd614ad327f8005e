package chunk

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A column of whole numbers is its first number and a residual for each of the others. A residual is what is left of a
// number after a prediction, in steps of the column's greatest common divisor. All arithmetic may overflow, and the
// decoder's then overflows back.

// The predictions. Their numbers are stored.
const (
	predictConstant = iota // Every number is the first, and there are no residuals.
	predictFirst
	predictPrevious
	predictTrend // The difference from the previous number repeats.
)

// The first byte of a column has its prediction, its number of noisy bytes, and whether a step follows.
const (
	predictionMask = 0b11
	noiseShift     = 2
	noiseMask      = 0b111
	hasStep        = 1 << 5
)

// escape stands for a residual that does not fit a byte.
const escape = math.MaxUint8

// The streams of a section. Bytes of one kind stay together, since each stream is compressed with a code of its own.
const (
	headStream  = iota // what describes the columns
	smallStream        // a byte for each residual
	largeStream        // first numbers, steps, and the residuals that did not fit, as varints
	noiseStream        // the low bytes of residuals that are all large

	streamCount
)

// section is the streams of some columns.
type section [streamCount][]byte

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }
func bitLength(n int64) int   { return bits.Len64(zigzag(n)) }

// columnWriter appends columns to a section.
type columnWriter struct {
	section
	steps []int64
}

func (w *columnWriter) reset() {
	for i := range w.section {
		w.section[i] = w.section[i][:0]
	}
}

func (w *columnWriter) putByte(b byte) { w.section[headStream] = append(w.section[headStream], b) }

func (w *columnWriter) putNumber(n int64) {
	w.section[largeStream] = binary.AppendVarint(w.section[largeStream], n)
}

// putColumn writes at least one number. The first is stored as its difference from *first, which it then replaces.
func (w *columnWriter) putColumn(numbers []int64, first *int64) {
	w.putNumber(numbers[0] - *first)
	*first = numbers[0]
	step := commonStep(numbers)
	if step == 0 {
		w.putByte(predictConstant)
		return
	}

	w.steps = resize(w.steps, len(numbers)-1)
	for i, n := range numbers[1:] {
		w.steps[i] = n - numbers[0]
	}
	var head byte
	if step != 1 {
		head = hasStep
		w.putNumber(step)
		for i := range w.steps {
			w.steps[i] /= step
		}
	}

	prediction, totalBits := bestPrediction(w.steps, 0)
	for range prediction - predictFirst {
		differentiate(w.steps)
	}
	noise := min(noiseMask, totalBits/len(w.steps)/8)
	w.putByte(head | byte(prediction) | byte(noise)<<noiseShift)
	w.putResiduals(w.steps, noise)
}

func (w *columnWriter) putResiduals(residuals []int64, noise int) {
	small := w.section[smallStream]
	for _, residual := range residuals {
		rest := zigzag(residual)
		for range noise {
			w.section[noiseStream] = append(w.section[noiseStream], byte(rest))
			rest >>= 8
		}
		small = append(small, byte(min(rest, escape)))
		if rest >= escape {
			w.section[largeStream] = binary.AppendUvarint(w.section[largeStream], rest-escape)
		}
	}
	w.section[smallStream] = small
}

// commonStep returns the greatest common divisor of the differences between numbers, or 0 if they are all the same.
func commonStep(numbers []int64) int64 {
	var step uint64
	for i := 1; i < len(numbers) && step != 1; i++ {
		difference := numbers[i] - numbers[0]
		other := uint64(max(difference, -difference))
		for step != 0 {
			rest := other % step
			other = step
			step = rest
		}
		step = other
	}
	return int64(step)
}

// bestPrediction returns the prediction whose residuals have the fewest bits, and those bits.
func bestPrediction(numbers []int64, first int64) (prediction, totalBits int) {
	var fromFirst, fromPrevious, fromTrend int
	var trend int64
	previous := first
	for _, n := range numbers {
		fromFirst += bitLength(n - first)
		fromPrevious += bitLength(n - previous)
		fromTrend += bitLength(n - previous - trend)
		trend = n - previous
		previous = n
	}
	switch min(fromFirst, fromPrevious, fromTrend) {
	case fromPrevious:
		return predictPrevious, fromPrevious
	case fromFirst:
		return predictFirst, fromFirst
	default:
		return predictTrend, fromTrend
	}
}

// differentiate replaces each number with its difference from the one before.
func differentiate(numbers []int64) {
	var previous int64
	for i, n := range numbers {
		numbers[i] = n - previous
		previous = n
	}
}

// columnReader reads what a columnWriter wrote. After a failure it goes on with zeros, so a caller can check once.
type columnReader struct {
	section // what is yet to be read
	failed  bool
}

// take returns the next bytes of a stream, or nil if there are too few.
func (r *columnReader) take(stream, length int) []byte {
	if length > len(r.section[stream]) {
		r.failed = true
		return nil
	}
	taken := r.section[stream][:length]
	r.section[stream] = r.section[stream][length:]
	return taken
}

func (r *columnReader) byte() byte {
	taken := r.take(headStream, 1)
	if taken == nil {
		return 0
	}
	return taken[0]
}

func (r *columnReader) unsigned() uint64 {
	n, size := binary.Uvarint(r.section[largeStream])
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.section[largeStream] = r.section[largeStream][size:]
	return n
}

func (r *columnReader) number() int64 { return unzigzag(r.unsigned()) }

// index returns n if it is in [0, limit). Otherwise the reader fails, and index returns 0.
func (r *columnReader) index(n int64, limit int) int {
	if n < 0 || n >= int64(limit) {
		r.failed = true
		return 0
	}
	return int(n)
}

// isFinished reports whether all bytes have been read, and nothing has failed.
func (r *columnReader) isFinished() bool {
	for _, stream := range r.section {
		if len(stream) > 0 {
			return false
		}
	}
	return !r.failed
}

// column fills a list of at least one number.
func (r *columnReader) column(numbers []int64, first *int64) {
	*first += r.number()
	start := *first
	head := r.byte()
	prediction := head & predictionMask
	if prediction == predictConstant {
		for i := range numbers {
			numbers[i] = start
		}
		return
	}

	step := int64(1)
	if head&hasStep != 0 {
		step = r.number()
	}
	numbers[0] = start
	rest := numbers[1:]
	r.residuals(rest, int(head>>noiseShift&noiseMask))
	switch prediction {
	case predictFirst:
		for i, residual := range rest {
			rest[i] = start + residual*step
		}
	case predictPrevious:
		for i, residual := range rest {
			start += residual * step
			rest[i] = start
		}
	case predictTrend:
		var trend int64
		for i, residual := range rest {
			trend += residual * step
			start += trend
			rest[i] = start
		}
	}
}

func (r *columnReader) residuals(residuals []int64, noise int) {
	small := r.take(smallStream, len(residuals))
	low := r.take(noiseStream, noise*len(residuals))
	if r.failed {
		clear(residuals)
		return
	}
	for i, b := range small {
		n := uint64(b)
		if b == escape {
			n += r.unsigned()
		}
		for j := noise - 1; j >= 0; j-- {
			n = n<<8 | uint64(low[i*noise+j])
		}
		residuals[i] = unzigzag(n)
	}
}
