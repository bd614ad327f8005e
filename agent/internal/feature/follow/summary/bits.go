package summary

import (
	"encoding/binary"
	"math/bits"
)

const (
	wordBits = 64
	// peekBits is how many bits one load of a word gives, wherever in a byte it begins.
	peekBits = wordBits - 7
	// halfWord is the size of the parts in which longer numbers are written.
	halfWord = wordBits / 2
	// lengthBits is enough for the length of a number that is not 0, less one.
	lengthBits = 6
	// A sequence keeps its average in sixteenths of a bit, and moves it a quarter of the way to each new length.
	averageShift = 4
	averageSpeed = 2
)

// sequence is the state of some numbers that tend to be of one size. They are written in an exponential Golomb code,
// whose order is the average length of the latest. The zero value begins a sequence.
type sequence struct {
	average int
	started bool
}

func (s *sequence) order() int { return s.average >> averageShift }

func (s *sequence) start(n uint64) {
	s.average = bits.Len64(n) << averageShift
	s.started = true
}

func (s *sequence) note(n uint64) {
	s.average += (bits.Len64(n)<<averageShift - s.average) >> averageSpeed
}

// bitWriter appends bits to a buffer, the lowest of each byte first.
type bitWriter struct {
	buf          []byte
	pending      uint64
	pendingCount int
}

func (w *bitWriter) reset() { *w = bitWriter{buf: w.buf[:0]} }

// finish returns all that has been written. It is valid until the next reset.
func (w *bitWriter) finish() []byte {
	for ; w.pendingCount > 0; w.pendingCount -= 8 {
		w.buf = append(w.buf, byte(w.pending))
		w.pending >>= 8
	}
	return w.buf
}

// bits writes the lowest bits of a number.
func (w *bitWriter) bits(n uint64, count int) {
	if count > halfWord {
		w.bits(n, halfWord)
		w.bits(n>>halfWord, count-halfWord)
		return
	}
	w.pending |= n & (1<<count - 1) << w.pendingCount
	w.pendingCount += count
	if w.pendingCount >= halfWord {
		w.buf = binary.LittleEndian.AppendUint32(w.buf, uint32(w.pending))
		w.pending >>= halfWord
		w.pendingCount -= halfWord
	}
}

// flag writes one bit, and returns it.
func (w *bitWriter) flag(set bool) bool {
	if set {
		w.bits(1, 1)
	} else {
		w.bits(0, 1)
	}
	return set
}

// single writes a number that belongs to no sequence.
func (w *bitWriter) single(n uint64) {
	if w.flag(n != 0) {
		belowTop := bits.Len64(n) - 1
		w.bits(uint64(belowTop), lengthBits)
		w.bits(n, belowTop)
	}
}

func (w *bitWriter) unsigned(s *sequence, n uint64) {
	if !s.started {
		w.single(n)
		s.start(n)
		return
	}
	order := s.order()
	excess := bits.Len64(n >> order)
	w.bits(0, excess)
	w.bits(1, 1)
	w.bits(n, order+max(excess-1, 0)) // If there is an excess, the top bit is known to be 1.
	s.note(n)
}

func (w *bitWriter) signed(s *sequence, n int64) { w.unsigned(s, zigzag(n)) }

func zigzag(n int64) uint64 { return uint64(n<<1 ^ n>>(wordBits-1)) }

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// bitReader reads what a bitWriter wrote. Past the end it reads zeros, and remaining is then negative.
type bitReader struct {
	buf []byte
	at  int
}

func (r *bitReader) remaining() int { return 8*len(r.buf) - r.at }

func (r *bitReader) fail() { r.at = 8*len(r.buf) + 1 }

// peek returns at least the next peekBits bits.
func (r *bitReader) peek() uint64 {
	first := r.at >> 3
	if first+8 <= len(r.buf) {
		return binary.LittleEndian.Uint64(r.buf[first:]) >> (r.at & 7)
	}
	var word [8]byte
	copy(word[:], r.buf[min(first, len(r.buf)):])
	return binary.LittleEndian.Uint64(word[:]) >> (r.at & 7)
}

func (r *bitReader) bits(count int) uint64 {
	if count > peekBits {
		low := r.bits(halfWord)
		return low | r.bits(count-halfWord)<<halfWord
	}
	n := r.peek() & (1<<count - 1)
	r.at += count
	return n
}

func (r *bitReader) flag() bool {
	at := r.at
	r.at++
	return at>>3 < len(r.buf) && r.buf[at>>3]>>(at&7)&1 != 0
}

func (r *bitReader) single() uint64 {
	if !r.flag() {
		return 0
	}
	belowTop := int(r.bits(lengthBits))
	return r.bits(belowTop) | 1<<belowTop
}

func (r *bitReader) unsigned(s *sequence) uint64 {
	if !s.started {
		n := r.single()
		s.start(n)
		return n
	}
	word := r.peek()
	excess := bits.TrailingZeros64(word)
	count := s.order() + max(excess-1, 0)
	var n uint64
	if excess+1+count <= peekBits {
		n = word >> (excess + 1) & (1<<count - 1)
		r.at += excess + 1 + count
	} else {
		excess = r.zeros()
		count = s.order() + max(excess-1, 0)
		n = r.bits(count)
	}
	if excess > 0 {
		n |= 1 << count
	}
	s.note(n)
	return n
}

// zeros reads up to and including the next 1, and returns the number of bits before it.
func (r *bitReader) zeros() int {
	for count := range wordBits + 1 {
		if r.flag() {
			return count
		}
	}
	r.fail()
	return 0
}

func (r *bitReader) signed(s *sequence) int64 { return unzigzag(r.unsigned(s)) }

// length reads the number of some items that follow, each of which takes at least a bit.
func (r *bitReader) length(s *sequence) int {
	n := r.unsigned(s)
	if n > uint64(max(r.remaining(), 0)) {
		r.fail()
		return 0
	}
	return int(n)
}
