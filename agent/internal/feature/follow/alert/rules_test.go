package alert

import (
	"math"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func failureRate() []*config.Rule {
	return []*config.Rule{{
		Name:       "flaky",
		Kind:       config.FailureRate,
		Above:      0.2,
		Below:      math.Inf(-1),
		Hysteresis: 0.1,
		Window:     20 * interval,
	}}
}

func completenessRule() []*config.Rule {
	return []*config.Rule{{
		Name:       "holes",
		Kind:       config.Completeness,
		Above:      math.Inf(1),
		Below:      0.8,
		Hysteresis: 0.1,
		Window:     20 * interval,
	}}
}

func TestAThresholdHoldsAndHasHysteresis(t *testing.T) {
	r := newRig(t, above(30.3, 0.1, 30*time.Second), "a")
	r.slots(3, 31.0)
	r.slots(9, 30.3)
	r.slots(2, 31.0)
	r.slots(2, dead) // a missing value neither fires nor resolves the alert
	r.slots(9, sdk.UncertainEngineeringUnitsExceeded)
	r.reload()
	r.slots(1, 31.0)
	r.expect()
	r.slots(1, 31.5)
	r.expect("firing hot env/d0/t: t of env/d0 is 31.5 °C, above 30.3 °C for 30s")
	r.slots(2, 30.25)
	r.crash()
	r.slots(9, 30.25)
	r.slots(9, 35.0)
	r.expect()
	r.slots(1, 30.2)
	r.expect("resolved hot env/d0/t: t of env/d0 is 30.2 °C")
}

func TestAReloadChangesAndRemovesRules(t *testing.T) {
	r := newRig(t, above(30, 0, 0), "a")
	r.slots(1, 40.0)
	r.expect("firing hot")
	r.settings.Rules = above(35, 0, 0)
	r.reload()
	r.slots(1, 40.0)
	r.expect()
	r.settings.Rules[0].Above = 50
	r.settings.Rules[0].Below = 10
	r.reload()
	r.slots(1, 40.0)
	r.slots(1, 9.0)
	r.expect("resolved hot", "firing hot env/d0/t: t of env/d0 is 9 °C, below 10 °C")
	r.Raise(Alert{Key: Key{Name: "another's", Subject: "x"}})
	r.expect("firing another's")
	r.settings.Rules = nil
	r.crash()
	r.expect("resolved hot env/d0/t: env/d0/t is no longer watched")
}

func TestAFailureRateLeavesOutagesToTheirOwnAlert(t *testing.T) {
	r := newRig(t, failureRate(), "a")
	r.slots(30, dead)
	r.slots(1, good)
	r.expect("firing device_down", "resolved device_down")
	for range 4 {
		r.slots(1, dead)
		r.slots(1, good)
	}
	r.expect()
	r.slots(1, dead)
	r.slots(1, good)
	r.expect("firing flaky env/d0: the failure rate of env/d0 over 3m20s is 25 %, above 20 %")
	r.crash()
	r.slots(19, good)
	r.expect()
	r.slots(1, good)
	r.expect("resolved flaky env/d0")
}

func TestCompletenessOutlastsACrashAndIsMendedByBackfill(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	r.stores = true
	r.slots(20, good)
	first := r.now
	r.slots(4, sdk.UncertainEngineeringUnitsExceeded)
	r.expect()
	r.slots(2, dead)
	r.crash()
	r.slots(1, good)
	r.expect("firing holes env/d0: the completeness of env/d0 over 3m20s is 70 %, below 80 %")
	for i := range 4 {
		r.expect()
		filled := r.reading(0, good)
		filled.Slot = first.Add(time.Duration(i) * interval)
		filled.Revision = 2
		filled.Flags = sdk.Backfilled
		must(t, r.store.Readings.Append([]sdk.Record{filled}))
		r.slots(1, good)
	}
	r.expect("resolved holes env/d0: the completeness of env/d0 over 3m20s is 90 %")
}

func TestANewDeviceIsJudgedByItsOwnSlotsOnceEnoughAreMissing(t *testing.T) {
	r := newRig(t, completenessRule(), "a")
	r.stores = true
	r.slots(5, good)
	r.slots(4, sdk.UncertainEngineeringUnitsExceeded)
	r.expect()
	r.slots(1, sdk.UncertainEngineeringUnitsExceeded)
	r.expect("firing holes env/d0: the completeness of env/d0 over 3m20s is 50 %, below 80 %")
}

func TestExcludedValuesLowerCompleteness(t *testing.T) {
	rules := completenessRule()
	rules[0].Window = 200 * interval
	r := newRig(t, rules, "a")
	r.stores = true
	r.slots(200, good)
	wrong := correction.Correction{
		ID:       "c1",
		Kind:     correction.Exclude,
		Site:     "s",
		Input:    "env",
		Device:   "d0",
		From:     r.now.Add(-50 * interval),
		To:       r.now,
		Recorded: r.now,
	}
	must(t, r.store.Events.RecordCorrections(wrong.Event()))
	r.slots(60, good)
	r.expect("firing holes env/d0: the completeness of env/d0 over 33m20s is 75 %")
}

func TestAValueBeyondTheRangeCheckFiresAThresholdAndResolvesNone(t *testing.T) {
	r := newRig(t, above(30, 0, 0), "a")
	observe := func(suspect float64) {
		reading := r.reading(0, suspect)
		reading.SetProblem(0, sdk.UncertainEngineeringUnitsExceeded, "out of range")
		r.ObserveFrame(frame.Of(reading))
		r.advance(interval)
	}
	r.slots(1, 25.0)
	observe(120)
	r.expect("firing hot env/d0/t: t of env/d0 is 120 °C, above 30 °C")
	observe(-50)
	r.expect()
	r.slots(1, 25.0)
	r.expect("resolved hot env/d0/t")
}
