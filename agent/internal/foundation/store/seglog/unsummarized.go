package seglog

import "github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"

// noticeSegments is how many segments before it would remove unsummarized readings the trimmer asks for their summaries.
const noticeSegments = 2

// hurrySummaries wakes the summaries if a segment that they need is about to go. What they hold says nothing about
// that, since history and other files can leave the readings very little room.
func (t *Trimmer) hurrySummaries(room Room, candidates []Candidate) {
	spare := room.ForNeeded
	areNeeded := false
	for _, candidate := range candidates {
		if candidate.unsummarized {
			areNeeded = true
			break
		}
		spare += candidate.Bytes
	}
	if spare >= noticeSegments*t.folder.Quota.SegmentBytes(catalog.Readings) {
		t.shortSince.Store(0)
		return
	}
	t.shortSince.CompareAndSwap(0, t.openSegment())
	if areNeeded {
		t.folder.Holds.signal(SummariesHold)
	}
}

// waitsForSummaries reports whether an unsummarized segment stays although its room is wanted. It may use half of the
// room that is kept for writing. Whatever the room, it stays until a segment has been begun since it was closed and
// since room became short, so that the summaries have had their chance.
func (t *Trimmer) waitsForSummaries(room Room, candidate Candidate) bool {
	if room.ForNeeded >= -t.folder.Quota.SegmentBytes(catalog.Readings) {
		return true
	}
	return t.openSegment() <= max(candidate.ID+1, t.shortSince.Load())
}

// AwaitsSummaries reports whether the summaries have yet to read a closed segment that will soon have to go.
func (t *Trimmer) AwaitsSummaries() bool {
	if t.shortSince.Load() == 0 {
		return false
	}
	for _, e := range t.folder.Catalog.Entries(catalog.Readings) {
		if _, unsummarized := t.folder.Holds.Needs(e); unsummarized && !e.Open {
			return true
		}
	}
	return false
}

// openSegment needs the write lock.
func (t *Trimmer) openSegment() int64 {
	return t.folder.Writer(catalog.Readings).End().Segment
}
