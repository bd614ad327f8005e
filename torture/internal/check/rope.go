package check

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// channels is how many values the storm's rope sensor sends for each sample.
const channels = 2

// Block is a block of samples in MongoDB's packed layout.
type Block struct {
	Run   string
	First int64 `bson:"first_sample"`
	Count int64
	Data  []byte
}

// checkRope requires that MongoDB has each stored sample once, as the sensor sent it.
func (r *Report) checkRope(e Evidence) {
	ends := map[string]int64{}
	samples := map[string]int64{}
	blocks := slices.Clone(e.Blocks)
	slices.SortFunc(blocks, func(a, b Block) int { return cmp.Compare(a.First, b.First) })
	for _, b := range blocks {
		if b.First < ends[b.Run] {
			r.breach(Doubled, "MongoDB has sample %d of the run %s twice", b.First, b.Run)
		}
		ends[b.Run] = b.First + b.Count
		samples[b.Run] += b.Count

		sent := make([]int16, channels*b.Count)
		e.Rope(b.First, sent)
		packed, err := binary.Append(nil, binary.LittleEndian, sent)
		if err != nil || !slices.Equal(packed, b.Data) {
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
