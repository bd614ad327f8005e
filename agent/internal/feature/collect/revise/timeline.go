package revise

import (
	"sort"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pastSpan is slots that were recorded while a device had other tags, another parent or other ratios than now.
type pastSpan struct {
	from, to time.Time
	device   *pastDevice
}

// timeline is what is recorded of a device in and beside a period.
type timeline struct {
	present *sdk.Source
	runs    []ledger.Run
	spans   []pastSpan
}

// at returns how the device was declared at a slot, or nil if that was as now or is not known.
// A slot that has no record goes by the records on both sides of it, if they agree.
func (t *timeline) at(slot time.Time) *pastDevice {
	if len(t.spans) == 0 {
		return nil
	}
	if device := t.recordedAt(slot); device != nil {
		return device
	}

	next := sort.Search(len(t.runs), func(i int) bool { return t.runs[i].To.After(slot) })
	if next == 0 || next == len(t.runs) || !t.runs[next].From.After(slot) {
		return nil
	}
	before := t.recordedAt(t.runs[next-1].Last())
	if before != t.recordedAt(t.runs[next].From) {
		return nil
	}
	return before
}

func (t *timeline) recordedAt(slot time.Time) *pastDevice {
	i := sort.Search(len(t.spans), func(i int) bool { return t.spans[i].to.After(slot) })
	if i == len(t.spans) || t.spans[i].from.After(slot) {
		return nil
	}
	return t.spans[i].device
}

// deviceFor returns the device as an earlier source declares it. It reuses the last span's device if they are equal,
// since the processors see readings as one series only if they share a source.
func (t *timeline) deviceFor(then *sdk.Source) *pastDevice {
	device := newPastDevice(t.present, then)
	if len(t.spans) == 0 {
		return device
	}
	if last := t.spans[len(t.spans)-1].device; last.equal(device) {
		return last
	}
	return device
}

// addSpan takes spans in the order of their starts, and joins those that it can.
func (t *timeline) addSpan(next pastSpan) {
	if len(t.spans) > 0 {
		last := &t.spans[len(t.spans)-1]
		if !next.to.After(last.to) {
			return // a slot of an outage that has been filled
		}
		if next.device == last.device && !next.from.After(last.to) {
			last.to = next.to
			return
		}
	}
	t.spans = append(t.spans, next)
}
