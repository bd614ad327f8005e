package alert

import (
	"context"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// otherMember implements [AllStores] with the rig's store and the runs that one other member has of the device d0.
type otherMember struct {
	rig  *rig
	runs []ledger.Run
	// inherited is when the fleet had the device, and absent names the members that do not answer.
	inherited []ledger.Period
	absent    []string
	// blocked, unless it is nil, must be closed before it answers.
	blocked chan struct{}
}

func (r *rig) joinOtherMember() *otherMember {
	r.stores = true
	other := &otherMember{rig: r}
	r.UseAllStores(other)
	r.t.Cleanup(r.completeness.fleet.stop)
	return other
}

// poll gives the other member some slots that end so many slots before now.
func (o *otherMember) poll(slots, ago int, quality sdk.Quality) {
	to := o.rig.now.Add(-time.Duration(ago) * interval)
	o.runs = append(o.runs, ledger.Run{
		From:     to.Add(-time.Duration(slots) * interval),
		To:       to,
		Interval: interval,
		Quality:  quality,
		Layout:   &ledger.Layout{Names: []string{"t", "label"}},
	})
}

func (*otherMember) HasOthers() bool { return true }

func (o *otherMember) Slots(
	ctx context.Context, devices []ledger.Key, from, now time.Time,
) (slots map[ledger.Key]*completeness.Slots, whole bool, err error) {
	if o.blocked != nil {
		select {
		case <-o.blocked:
		case <-ctx.Done():
		}
	}
	q := completeness.Query{From: from, To: now, Now: now, Fleet: &completeness.Fleet{Absent: o.absent}}
	track := q.TrackOf(devices[0], o.runs)
	track.Inherited = o.inherited
	err = o.rig.store.Readings.LockLedger(func(l *ledger.Ledger) error {
		slots, err = q.All(l, []completeness.Track{track})
		return err
	})
	return slots, o.absent == nil, err
}

// fleetSlots is [rig.slots], and waits for the other member after each.
func (r *rig) fleetSlots(n int, answer any) {
	for range n {
		r.slots(1, answer)
		if r.completeness.fleet.cancel != nil {
			must(r.t, r.finishRound(<-r.completeness.fleet.finished))
		}
	}
}

func TestAShortfallOnTheLastHolderFiresOnTheNext(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	other := r.joinOtherMember()
	other.poll(10, 8, good)
	other.poll(8, 0, dead)
	r.fleetSlots(2, good)
	r.expect("firing holes env/d0: the completeness of env/d0 over 3m20s is 57.")
}

func TestSlotsThatAnotherMemberHasGoodAreNoShortfall(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	other := r.joinOtherMember()
	other.poll(40, -20, good)
	r.fleetSlots(5, good)
	r.fleetSlots(8, sdk.UncertainEngineeringUnitsExceeded)
	r.fleetSlots(2, good)
	r.expect()
}

func TestTheSlotsOfAnAbsentMemberNeitherRaiseNorResolve(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	other := r.joinOtherMember()
	other.inherited = []ledger.Period{{From: r.now.Add(-time.Hour), To: r.now}}
	other.absent = []string{"b"}
	r.fleetSlots(3, good)
	r.expect()

	other.absent = nil
	r.fleetSlots(1, good)
	r.expect("firing holes env/d0: the completeness of env/d0 over 3m20s is 20 %")

	other.absent = []string{"b"}
	r.fleetSlots(3, good)
	r.expect()
}

func TestASlowMemberHoldsUpNoReadingAndNoReload(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	other := r.joinOtherMember()
	other.poll(18, 0, dead)
	other.blocked = make(chan struct{})
	r.slots(3, good)
	r.reload()
	r.expect()

	close(other.blocked)
	r.fleetSlots(1, good)
	r.expect("firing holes env/d0")
}

func TestOnlyTheHolderJudgesADevice(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	r.joinOtherMember().poll(20, 0, dead)
	source := r.polled[0].Source
	must(t, r.store.Readings.Enroll(nil))
	r.advance(interval)
	if r.completeness.fleet.cancel != nil {
		t.Error("the other members were asked about a device that is not held")
	}

	must(t, r.store.Readings.Enroll(ledger.NewRoll([]*sdk.Source{source}, r.now, nil)))
	r.fleetSlots(1, good)
	r.expect("firing holes env/d0")
}
