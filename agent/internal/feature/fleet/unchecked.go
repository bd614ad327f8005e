package fleet

import (
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// uncheckedOutage is slots that no member is known to have polled. Some store may have records for them all the same.
type uncheckedOutage struct {
	*sdk.Outage
	// onlyIfNotTakenOver ends the outage at the first slot that has a record. Whoever made that record knew better
	// whether the device stayed in the pipeline.
	onlyIfNotTakenOver bool
	// canBeFilled says that the device keeps a log.
	canBeFilled bool
}

// uncheckedOutages is the queue of the [recorder]. It has an outage for each device that was taken in the last seconds.
type uncheckedOutages struct {
	added chan struct{}

	mu      sync.Mutex
	outages []*uncheckedOutage
}

func newUncheckedOutages() *uncheckedOutages {
	return &uncheckedOutages{added: make(chan struct{}, 1)}
}

func (u *uncheckedOutages) add(outages []*uncheckedOutage) {
	if len(outages) == 0 {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.outages = append(u.outages, outages...)
	select {
	case u.added <- struct{}{}:
	default:
	}
}

func (u *uncheckedOutages) list() []*uncheckedOutage {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.outages)
}

func (u *uncheckedOutages) dropFirst(count int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.outages = slices.Delete(u.outages, 0, count)
}

// holdBack moves the due slot of each input back to the first slot of its unchecked outages. If this member dies before
// it has stored them, the next holder then records them. A nil due stays nil.
func (u *uncheckedOutages) holdBack(due map[string]time.Time) {
	for _, o := range u.list() {
		if first, ok := due[o.Source.Input]; ok && o.From.Before(first) {
			due[o.Source.Input] = o.From
		}
	}
}

// lapses returns the outages, for gaps and reports to show meanwhile.
func (u *uncheckedOutages) lapses() []gaps.Lapse {
	var lapses []gaps.Lapse
	for _, o := range u.list() {
		lapses = append(lapses, lapseOf(o.Outage))
	}
	return lapses
}

// extentOf returns the devices of some outages, and the period that has them all. There must be an outage.
func extentOf(outages []*uncheckedOutage) ([]ledger.Key, ledger.Period) {
	period := ledger.Period{From: outages[0].From, To: outages[0].To}
	var keys []ledger.Key
	for _, o := range outages {
		keys = append(keys, ledger.KeyOf(o.Source))
		period = widen(period, o.Outage)
	}
	return keys, period
}

// widen returns a period that has an outage too.
func widen(p ledger.Period, o *sdk.Outage) ledger.Period {
	if o.From.Before(p.From) {
		p.From = o.From
	}
	if o.To.After(p.To) {
		p.To = o.To
	}
	return p
}
