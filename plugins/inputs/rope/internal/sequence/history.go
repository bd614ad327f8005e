package sequence

import (
	"hash/crc32"
	"sort"
)

const (
	// The history keeps both ends of a run: a restarted sensor's frames are compared with the first frames,
	// and repeated frames with the last.
	keptFirstFrames = 1024
	keptLastFrames  = 4096
)

// span is the places [from, to) of a frame, and a fingerprint of its samples.
type span struct {
	from, to    int64
	fingerprint uint32
}

func fingerprintOf(samples []byte) uint32 { return crc32.ChecksumIEEE(samples) }

// comparison is how a frame compares with what was stored at its place.
type comparison int

const (
	notStored comparison = iota // the place is a hole, or is forgotten
	sameAsStored
	differsFromStored
)

// counter returns the counter under which a discarded old frame with this comparison is counted.
func (c comparison) counter() string {
	switch c {
	case sameAsStored:
		return Repeated
	case differsFromStored:
		return Bad
	default:
		return Late
	}
}

// history remembers stored frames, in the order of their places.
type history []span

func (h *history) add(s span) {
	if len(*h) == keptFirstFrames+2*keptLastFrames {
		*h = append((*h)[:keptFirstFrames], (*h)[keptFirstFrames+keptLastFrames:]...)
	}
	*h = append(*h, s)
}

func (h history) compare(s span) comparison {
	i := sort.Search(len(h), func(i int) bool { return h[i].to > s.from })
	switch {
	case i == len(h) || h[i].from >= s.to:
		return notStored
	case h[i] == s:
		return sameAsStored
	}
	return differsFromStored
}
