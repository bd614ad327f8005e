package devicelog

import (
	"slices"
	"time"
)

// record is an entry's content, and the instants at which it may have been written, corrected for the device's
// clock error.
type record struct {
	data  []byte
	empty bool
	wall  time.Time
	times []time.Time // none if it has no valid time
}

// parse splits data into records, and notes whether their times are valid.
func (w *walk) parse(data []byte) []record {
	var records []record
	for data := range slices.Chunk(data, 2*w.Length) {
		r := record{data: data, empty: w.Stamp.blank(data[2*w.TimeAt:])}
		wall, ok := w.Stamp.Decode(data[2*w.TimeAt:])
		switch {
		case ok:
			r.wall = wall
			w.SawTime = true
			for _, t := range w.Stamp.Instants(wall, w.zone) {
				r.times = append(r.times, t.Add(-w.ClockError))
			}
		case !r.empty:
			w.SawJunk = true
		}
		records = append(records, r)
	}
	return records
}

// before reports whether the record is certainly from before t.
func (r record) before(t time.Time) bool {
	return len(r.times) > 0 && r.times[len(r.times)-1].Before(t)
}

// since reports whether the record is certainly from t or later.
func (r record) since(t time.Time) bool { return len(r.times) > 0 && !r.times[0].Before(t) }

// wanted reports whether a record is in the step's period. It leaves out a record from the hour that is
// repeated when daylight saving ends: a slot that stays missing is visible, but a value in the wrong slot is
// not.
func (w *walk) wanted(r record) bool {
	return len(r.times) == 1 && r.since(w.step.From) && r.before(w.step.To)
}

// accept queues the wanted records, or reports false if they must be read again first. A record that is
// overwritten while it is read can have the old time and the new values, so a record is accepted only if two
// reads return the same bytes. Its position may differ between the reads, since some logs shift as they grow.
func (w *walk) accept(data []byte, records []record) bool {
	window, _ := w.Source.(*Window)
	readOnce := window != nil && window.Advances
	if !readOnce && w.Unsure == nil && slices.ContainsFunc(records, w.wanted) {
		w.Unsure = slices.Clone(data)
		w.step.Wait = w.Settle
		return false
	}
	seen := map[string]bool{}
	for data := range slices.Chunk(w.Unsure, 2*w.Length) {
		seen[string(data)] = true
	}
	for _, r := range records {
		if w.wanted(r) && (readOnce || seen[string(r.data)]) {
			w.Pending = append(w.Pending, r.data...)
		}
	}
	w.Unsure = nil
	return true
}

// deliverPending hands over as many pending records as the step takes.
func (w *walk) deliverPending() {
	recordSize := 2 * w.Length
	size := min(len(w.Pending)/recordSize, w.step.Limit) * recordSize
	for _, r := range w.parse(w.Pending[:size]) {
		if w.wanted(r) {
			deviceTime := r.times[0].Add(w.ClockError)
			reading := w.step.Add(r.times[0], deviceTime)
			w.Decode(r.data, reading)
		}
	}
	w.Pending = w.Pending[size:]
}
