package rope

import (
	"bytes"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxHeldFrames bounds the frames that wait for a second one to confirm them.
const maxHeldFrames = 16

// heldFrame is a frame that came during a silence. It is not used until a second frame confirms it.
type heldFrame struct {
	sequence.Arrival
	from         sender
	continuation sequence.Continuation
}

// heldFrames keeps the frames that have come during a silence. It counts those that it drops as ignored.
type heldFrames struct {
	sink   sdk.Sink
	frames []heldFrame
}

// add keeps a copy of a frame, in place of an older one with the same index.
func (h *heldFrames) add(frame heldFrame) {
	before := len(h.frames)
	h.frames = slices.DeleteFunc(h.frames, func(held heldFrame) bool {
		return held.from == frame.from && held.Index == frame.Index
	})
	if len(h.frames) == maxHeldFrames {
		h.frames = slices.Delete(h.frames, 0, 1)
	}
	h.sink.Count(counterIgnored, int64(before-len(h.frames)))

	frame.Samples = bytes.Clone(frame.Samples)
	h.frames = append(h.frames, frame)
}

// classify says what a frame after a silence means. The second frame of a new pass can look like a
// continuation of the old pass, so if the first frame of a new pass is held, that overrules the sequencer.
func (h *heldFrames) classify(s *sequence.Sequencer, from sender, a sequence.Arrival) sequence.Continuation {
	for _, held := range h.frames {
		if held.from == from && s.AreFirstOfPass(held.Arrival, a) {
			return sequence.StartsAgain
		}
	}
	return s.Classify(a)
}

// agreeingWith returns the held frames that confirm a new frame, and the continuation among all of them that
// fits the run best.
func (h *heldFrames) agreeingWith(s *sequence.Sequencer, frame heldFrame) ([]sequence.Arrival, sequence.Continuation) {
	var agreeing []sequence.Arrival
	best := frame.continuation
	for _, held := range h.frames {
		sameMeaning := goesOn(held.continuation) == goesOn(frame.continuation)
		if held.from == frame.from && sameMeaning && s.Neighbours(held.Arrival, frame.Arrival) {
			agreeing = append(agreeing, held.Arrival)
			best = min(best, held.continuation)
		}
	}
	return agreeing, best
}

// release empties the list. used is how many frames the caller keeps, and the rest are counted as ignored.
func (h *heldFrames) release(used int) {
	h.sink.Count(counterIgnored, int64(len(h.frames)-used))
	h.frames = nil
}

// discard drops all the frames unused.
func (h *heldFrames) discard() {
	if len(h.frames) > 0 {
		h.release(0)
	}
}

func goesOn(c sequence.Continuation) bool { return c == sequence.InTurn || c == sequence.AfterLoss }
