package sdk

import (
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// flushInterval is how long samples and counts wait for others to share a message.
const flushInterval = 100 * time.Millisecond

// sink gathers samples into blocks. A block ends when it is full or old, and
// where the status changes or a hole begins.
type sink struct {
	send func(*wire.StreamItem)

	mu         sync.Mutex
	sampleSize int // 0 between runs
	samples    *wire.StreamItem_Samples
	counts     map[string]int64
	timer      *time.Timer // nil while nothing waits
	closed     bool
}

func (s *sink) Begin(shape Shape) { s.BeginPass(shape, Pass{}) }

func (s *sink) BeginPass(shape Shape, pass Pass) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampleSize != 0 || len(shape.Channels) == 0 {
		panic("sdk: Begin during a run, or with no channels")
	}
	s.flush(&wire.StreamItem{
		Item:            &wire.StreamItem_Begin{Begin: packShape(shape)},
		Length:          pass.Length,
		LengthTolerance: pass.Tolerance,
	})
	s.sampleSize = shape.SampleSize()
}

func (s *sink) Append(status uint32, samples []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampleSize == 0 || len(samples)%s.sampleSize != 0 {
		panic("sdk: Append outside a run, or of part of a sample")
	}
	blockBytes := MaxBlockSamples * s.sampleSize
	for len(samples) > 0 {
		if s.samples != nil && s.samples.Status != status {
			s.flush(nil)
		}
		if s.samples == nil {
			s.samples = &wire.StreamItem_Samples{Status: status, Data: make([]byte, 0, blockBytes)}
			s.scheduleFlush()
		}
		n := min(len(samples), blockBytes-len(s.samples.Data))
		s.samples.Data = append(s.samples.Data, samples[:n]...)
		samples = samples[n:]
		if len(s.samples.Data) == blockBytes {
			s.flush(nil)
		}
	}
}

func (s *sink) Skip(samples int64, reason string) {
	if samples <= 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	hole := &wire.StreamItem_Hole{Samples: samples, Reason: validText(reason)}
	s.flush(&wire.StreamItem{Item: &wire.StreamItem_Hole_{Hole: hole}})
}

func (s *sink) Halted(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sampleSize == 0 {
		panic("sdk: Halted outside a run")
	}
	s.flush(&wire.StreamItem{Item: &wire.StreamItem_Halted{Halted: &wire.Empty{}}, HaltDoubt: validText(reason)})
}

func (s *sink) End(reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush(&wire.StreamItem{Item: &wire.StreamItem_End_{End: &wire.StreamItem_End{Reason: validText(reason)}}})
	s.sampleSize = 0
}

func (s *sink) Count(name string, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = map[string]int64{}
		s.scheduleFlush()
	}
	s.counts[name] += n
}

// scheduleFlush ensures that the buffered samples and counts are sent within flushInterval. The caller holds s.mu.
func (s *sink) scheduleFlush() {
	if s.timer != nil {
		return
	}
	s.timer = time.AfterFunc(flushInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.flush(nil)
	})
}

// flush sends the buffered samples and counts, and then item unless it is nil. The caller holds s.mu.
func (s *sink) flush(item *wire.StreamItem) {
	if s.timer != nil {
		s.timer.Stop()
	}
	samples := s.samples
	counts := s.counts
	s.samples = nil
	s.counts = nil
	s.timer = nil
	if s.closed {
		return
	}
	if samples != nil {
		s.send(&wire.StreamItem{Item: &wire.StreamItem_Samples_{Samples: samples}})
	}
	if counts != nil {
		s.send(&wire.StreamItem{Item: &wire.StreamItem_Counts_{Counts: &wire.StreamItem_Counts{Added: counts}}})
	}
	if item != nil {
		s.send(item)
	}
}

func (s *sink) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flush(nil)
	s.closed = true
}
