package encoder

// segment is the samples between two counts.
type segment struct {
	samples []byte
	frames  []frameEnd
	lost    int64 // the samples that were lost after these
	reason  string
	paused  bool    // the sensor was silent after these
	travel  float64 // known once the segment is closed
}

// frameEnd is a frame's status, and the number in its segment of the sample after its last.
type frameEnd struct {
	status uint32
	end    int
}

func (s *segment) sampleCount() int {
	if len(s.frames) == 0 {
		return 0
	}
	return s.frames[len(s.frames)-1].end
}

// duration is the number of samples that the sensor took in the segment.
func (s *segment) duration() float64 { return float64(s.sampleCount()) + float64(s.lost) }

func (s *segment) speed() float64 { return s.travel / max(s.duration(), 1) }

func (s *segment) reset() { *s = segment{samples: s.samples[:0], frames: s.frames[:0]} }
