package check

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// Block is a packed block of two channels.
type Block struct {
	Run   string
	First int64 `bson:"first_sample"`
	Count int64
	Data  []byte
}

// rope requires that MongoDB has each stored sample once, as the sensor sent it.
func (r *Report) rope(e Evidence) {
	ends := map[string]int64{}
	samples := map[string]int64{}
	for _, b := range slices.SortedFunc(slices.Values(e.Blocks), func(a, b Block) int { return cmp.Compare(a.First, b.First) }) {
		if b.First < ends[b.Run] {
			r.breach(Doubled, "MongoDB has sample %d of the run %s twice", b.First, b.Run)
		}
		ends[b.Run] = b.First + b.Count
		samples[b.Run] += b.Count
		sent := make([]int16, 2*b.Count)
		e.Rope(b.First, sent)
		if packed, err := binary.Append(nil, binary.LittleEndian, sent); err != nil || !slices.Equal(packed, b.Data) {
			r.breach(Wrong, "the block at sample %d of the run %s is not what the sensor sent", b.First, b.Run)
		}
	}
	for _, run := range e.Runs {
		r.Runs++
		r.Samples += run.Samples
		if samples[run.Run] != run.Samples {
			r.breach(Differs, "MongoDB has %d samples of the run %s, and the store %d", samples[run.Run], run.Run, run.Samples)
		}
		delete(samples, run.Run)
	}
	for run := range samples {
		r.breach(Invented, "MongoDB has the run %s, and the store does not", run)
	}
}
