package alert

import (
	"context"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// fields holds the fields of an event.
type fields = map[string]sdk.Value

// record stores an event of one of the hoist's runs.
func (r *rig) record(id, eventType string, f fields) {
	r.now = r.now.Add(time.Second)
	run := &sdk.Run{Site: "s", Input: "hoist", ID: id}
	event := eventlog.NewEvent(run, eventType, r.now.String(), r.now, f)
	must(r.t, r.store.Events.Record(nil, []*sdk.Event{event}))
}

func flawFields(grade string, position, width float64) fields {
	return fields{
		"grade":       sdk.StringValue(grade),
		"position_mm": sdk.FloatValue(position),
		"width_mm":    sdk.FloatValue(width),
		"channel":     sdk.StringValue("lf"),
		"flaw_kind":   sdk.StringValue("local_fault"),
	}
}

func (r *rig) flaw(run, grade string, position float64) {
	r.record(run, findings.TypeFlaw, flawFields(grade, position, 10))
}

// analyzed ends a run with the given number of samples, one for each millimetre.
func (r *rig) analyzed(id string, extent, restarts int64) {
	r.searched(id, extent, restarts, "local_fault", "lf")
}

// searched is like analyzed, for a run in which some channels were searched for one kind of flaw.
func (r *rig) searched(id string, extent, restarts int64, kind, channels string) {
	shape := sdk.Shape{
		Axis:     sdk.Axis{Unit: "mm", Step: 1},
		Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "lf", Scale: 1}},
	}
	run := &store.Run{
		Run:      &sdk.Run{Site: "s", Input: "hoist", ID: id, Shape: shape},
		Started:  r.now,
		Ended:    r.now,
		Extent:   extent,
		Counters: map[string]int64{"restarts": restarts},
	}
	must(r.t, r.store.Events.Record([]*store.Run{run}, nil))
	r.record(id, findings.TypeSummary, fields{
		kind + "_channels": sdk.StringValue(channels),
		"signal_checked":   sdk.BoolValue(true),
		"motion_checked":   sdk.BoolValue(true),
		"samples":          sdk.IntValue(extent),
	})
	must(r.t, r.store.Events.FinishAnalysis(run, nil))
	r.record(id, inspection.EventVerdict, nil)
}

func TestOnlyARunThatSawTheFlawsPlacesGivesTheAllClear(t *testing.T) {
	r := newRig(t, nil)
	r.flaw("1", "severe", 500)
	r.flaw("1", "severe", 1500)
	r.flaw("1", "minor", 2500)
	r.analyzed("1", 3000, 0)
	r.analyzed("2", 1000, 0)
	r.record("3", stream.EventHole, fields{"first_sample": sdk.IntValue(1400), "samples": sdk.IntValue(200)})
	r.analyzed("3", 3000, 0)
	r.record("4", findings.TypeUnsearched, fields{"position_mm": sdk.FloatValue(1500), "width_mm": sdk.FloatValue(3000)})
	r.analyzed("4", 3000, 0)
	r.analyzed("5", 3000, 1)
	partial := flawFields("minor", 1500, 4)
	partial["partial"] = sdk.BoolValue(true)
	r.record("6", findings.TypeFlaw, partial)
	r.analyzed("6", 3000, 0)
	r.analyzed("6r", 2000, 0) // which missed a flaw if it began at the other end
	r.searched("6a", 3000, 0, "local_fault", "lf2,lf3")
	r.searched("6b", 3000, 0, "loss_of_area", "lf")
	r.advance(CheckInterval)
	r.expect("firing severe_flaw hoist/1")
	r.analyzed("7", 3000, 0)
	r.crash() // before it had checked
	r.expect("resolved severe_flaw hoist/1: hoist/1 is superseded by run 7")
}

func TestASevereFlawStandsUntilALaterRun(t *testing.T) {
	r := newRig(t, nil)
	r.flaw("1", "moderate", 5)
	r.flaw("1", "severe", 1200)
	r.flaw("1", "severe", 1300)
	r.analyzed("1", 2000, 0)
	r.now = r.now.Add(100 * time.Hour)
	r.crash() // before it had checked
	r.advance(CheckInterval)
	r.expect("firing severe_flaw hoist/1: hoist has a severe flaw at 1200 mm on channel lf, in run 1")
	r.flaw("2", "severe", 700)
	r.analyzed("2", 2000, 0)
	r.analyzed("3", 2000, 0)
	r.advance(CheckInterval)
	r.expect(
		"firing severe_flaw hoist/2",
		"resolved severe_flaw hoist/1: hoist still has a severe flaw, and the alert of run 2 takes over",
		"resolved severe_flaw hoist/2: hoist/2 is superseded by run 3, which searched that rope again and has no severe flaw")
	r.crash()
	r.advance(CheckInterval)
	r.expect()
}

func TestAStopStoresWhatIsLeft(t *testing.T) {
	r := newRig(t, nil)
	r.Raise(Alert{Key: Key{Name: "peer_lost", Subject: "b"}, Summary: "b is silent"})
	r.flaw("1", "severe", 1)
	ctx, stop := context.WithCancel(t.Context())
	stop()
	r.Run(ctx, 0, nil)
	reader := r.store.Reader()
	defer reader.Close()
	alerts, err := Stored(reader)
	if err != nil || len(alerts) != 2 || alerts[0].Name != "severe_flaw" || alerts[1].Summary != "b is silent" {
		t.Errorf("%v, %v", alerts, err)
	}
}
