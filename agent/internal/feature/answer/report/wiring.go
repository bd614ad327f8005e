package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// wiring is the tree of parent meters: it knows which meters measure the consumption of which others.
type wiring struct {
	names  correction.Names
	meters map[ledger.Key][]*realMeter
	// others has the facts of devices outside the report, since one of them can lie between two meters of the report.
	others map[ledger.Key][]epoch
	// present has the parent of each device of the pipeline, which is the zero Key if it has none.
	present map[ledger.Key]ledger.Key
	// takesPresent says that those parents apply to all time.
	takesPresent bool
}

func newWiring(meters []*realMeter, q Request, names correction.Names) wiring {
	w := wiring{
		names:        names,
		meters:       map[ledger.Key][]*realMeter{},
		others:       map[ledger.Key][]epoch{},
		present:      make(map[ledger.Key]ledger.Key, len(q.Present)),
		takesPresent: q.PresentTags,
	}
	for _, m := range meters {
		if m.Counter {
			w.meters[m.Key()] = append(w.meters[m.Key()], m)
		}
	}

	for _, source := range q.Present {
		device := ledger.KeyOf(source)
		w.present[device] = ledger.Key{}
		if source.Meter != nil && source.Meter.Parent != "" {
			declared := &summary.Facts{Parent: source.Meter.Parent, ParentInput: source.Meter.ParentInput}
			w.others[device] = []epoch{{from: math.MinInt64, Facts: declared}}
			w.present[device] = w.namedParent(device, declared, q.Now.UnixNano())
		}
	}
	return w
}

// namedParent returns the present name of the parent that a device's facts name at a time, or the zero Key.
func (w wiring) namedParent(child ledger.Key, f *summary.Facts, at int64) ledger.Key {
	if f.Parent == "" {
		return ledger.Key{}
	}
	return w.names.At(ledger.Key{Site: child.Site, Input: cmp.Or(f.ParentInput, child.Input), Device: f.Parent}, at)
}

// parent returns the parent that applies to a device with these facts at a time.
func (w wiring) parent(child ledger.Key, f *summary.Facts, at int64) (parent ledger.Key, ok bool) {
	parent = w.namedParent(child, f, at)
	if w.takesPresent && w.isReplaced(child, parent) {
		parent = w.present[child]
	}
	return parent, parent != ledger.Key{}
}

// isReplaced reports whether the pipeline no longer gives a device this parent, though it still has both devices. A
// parent that was removed or disabled cannot be named in the pipeline, so it does not count as replaced.
func (w wiring) isReplaced(child, parent ledger.Key) bool {
	now, hasChild := w.present[child]
	_, hasParent := w.present[parent]
	return hasChild && hasParent && now != parent
}

// find returns a device's meter of a family, or nil.
func (w wiring) find(device ledger.Key, f family) *realMeter {
	for _, m := range w.meters[device] {
		if familyOf(m.Series) == f {
			return m
		}
	}
	return nil
}

// ancestors returns the meters that count m's consumption at a time. A parent
// that was not there yet, or had been retired, counts nothing.
func (w wiring) ancestors(m *realMeter, at int64) (ancestors []*realMeter) {
	device, ok := w.parent(m.Key(), factsIn(m.epochs, at), at)
	if !ok || !m.Counter {
		return nil
	}

	var passed []ledger.Key
	for ok && !slices.Contains(passed, device) {
		if device == m.Key() {
			return breakLoop(m, ancestors)
		}
		passed = append(passed, device)
		epochs := w.others[device]
		if above := w.find(device, familyOf(m.Series)); above != nil {
			epochs = above.epochs
			if holds(above.lifetime, at) {
				ancestors = append(ancestors, above)
			}
		}
		device, ok = w.parent(device, factsIn(epochs, at), at)
	}
	return ancestors
}

// breakLoop returns the ancestors of a meter whose parents form a cycle. That happens when two meters were declared the
// wrong way round and later put right, so that old and new facts mix. The meter that is highest in the present pipeline
// becomes the only ancestor of the others.
func breakLoop(m *realMeter, loop []*realMeter) []*realMeter {
	hasParentInLoop := func(child *realMeter) bool {
		isParent := func(other *realMeter) bool { return child.present != nil && child.present.Parent == other.Device }
		return isParent(m) || slices.ContainsFunc(loop, isParent)
	}

	top := m
	for _, other := range loop {
		isHigher := hasParentInLoop(top) && !hasParentInLoop(other)
		isLevel := hasParentInLoop(top) == hasParentInLoop(other)
		if isHigher || isLevel && other.Key().Compare(top.Key()) < 0 {
			top = other
		}
	}
	if top == m {
		return nil
	}
	return []*realMeter{top}
}

// parentsIn returns the devices that some epochs name as a parent.
func (w wiring) parentsIn(child ledger.Key, epochs []epoch) (parents []ledger.Key) {
	for _, e := range epochs {
		if parent, ok := w.parent(child, e.Facts, e.from); ok {
			parents = append(parents, parent)
		}
	}
	return parents
}

// changes returns the times at which the ancestors of some meter can change.
func (w wiring) changes() (times []int64) {
	parents := map[ledger.Key]bool{}
	addDevice := func(device ledger.Key, epochs []epoch) {
		for i := 1; i < len(epochs); i++ {
			if epochs[i].Parent != epochs[i-1].Parent || epochs[i].ParentInput != epochs[i-1].ParentInput {
				times = append(times, epochs[i].from)
			}
		}
		for _, parent := range w.parentsIn(device, epochs) {
			parents[parent] = true
		}
	}

	for device, epochs := range w.others {
		addDevice(device, epochs)
	}
	for device, meters := range w.meters {
		for _, m := range meters {
			addDevice(device, m.epochs)
		}
	}
	for parent := range parents {
		for _, m := range w.meters[parent] {
			times = append(times, m.lifetime.From, m.lifetime.To)
		}
	}
	return times
}

// loadAncestors reads the facts of the parents, and of theirs in turn, that the report does not otherwise need.
func (sc *scope) loadAncestors() error {
	if !sc.addsUp() {
		return nil
	}
	var parents []ledger.Key
	for _, m := range sc.meters {
		parents = append(parents, sc.wiring.parentsIn(m.Key(), m.epochs)...)
	}

	seen := map[ledger.Key]bool{}
	for len(parents) > 0 {
		wanted := map[ledger.Key]bool{}
		for _, parent := range parents {
			if !seen[parent] && len(sc.wiring.meters[parent]) == 0 {
				wanted[parent] = true
			}
			seen[parent] = true
		}
		if err := sc.loadOthers(wanted); err != nil {
			return err
		}

		parents = nil
		for device := range wanted {
			parents = append(parents, sc.wiring.parentsIn(device, sc.wiring.others[device])...)
		}
	}
	return nil
}

// loadOthers gives the wiring the facts of some devices that are not among the report's meters.
func (sc *scope) loadOthers(devices map[ledger.Key]bool) error {
	if len(devices) == 0 || isEmpty(sc.frame.whole) {
		return nil
	}
	q := sc.Request
	q.Select = func(s Series) bool { return devices[s.Key()] }
	loaded := map[ledger.Key]bool{}
	var h history
	for _, s := range subjects(sc.book, q) {
		if loaded[s.Key()] {
			continue
		}
		if err := h.load(sc.book, s, sc.frame.whole.From, sc.frame.whole.To); err != nil {
			return err
		}
		if len(h.epochs) > 0 {
			sc.wiring.others[s.Key()] = h.epochs
			loaded[s.Key()] = true
		}
	}
	return nil
}
