package alert

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestADeviceIsDownOnceAndBackOnceAcrossCrashesAndReloads(t *testing.T) {
	r := newRig(t, nil, "a", "b")
	r.slots(2, dead, good)
	r.slots(1, good)
	r.slots(9, sdk.BadResourceUnavailable) // the plugin's fault
	r.expect()
	r.slots(3, dead, good)
	fired := r.expect("firing device_down env/d0: env/d0 is down: no answer")[0]
	if fired.ID != "s/alert/device_down/env%2Fd0/2030-01-01T00:02:00Z/firing" {
		t.Errorf("the id is %s", fired.ID)
	}
	if fired.Device != "d0" || fired.Fields["tag_room"].String() != "A" {
		t.Errorf("%s", fired.AppendJSON(nil))
	}
	for _, restart := range []func(){r.crash, r.reload, r.crash} {
		restart()
		r.slots(5, dead, good)
	}
	r.expect()
	if len(r.Firing()) != 1 {
		t.Errorf("firing: %v", r.Firing())
	}
	r.crash()
	r.slots(1, good)
	resolved := r.expect("resolved device_down env/d0")[0]
	if resolved.Fields["episode"] != fired.Fields["episode"] || resolved.Fields["tag_room"].String() != "A" {
		t.Errorf("%s", resolved.AppendJSON(nil))
	}
	r.crash()
	r.slots(5, good)
	r.expect()
}

func TestADeadGatewayIsOneAlert(t *testing.T) {
	r := newRig(t, nil, slices.Repeat([]string{"gw"}, 30)...)
	r.slots(1, good, good, dead) // it dies within a slot
	r.slots(10, dead)
	r.expect("firing link_down gw: link gw is down, and none of its 30 devices (d0, d1, d2, d3, d4, ...) answers")
	r.crash()
	r.slots(10, dead)
	r.reload()
	r.slots(1, good, dead) // and its devices come back one by one, except for one
	r.slots(1, good, dead, good, dead)
	r.slots(9, good, dead, good)
	r.expect("resolved link_down gw", "firing device_down env/d1")
}

func TestUnitsThatRefuseOrDieAloneAreNotTheGatewaysFault(t *testing.T) {
	r := newRig(t, nil, "gw", "gw", "gw")
	r.slots(3, dead, dead, sdk.BadConfigurationError)
	r.expect("firing device_down env/d0", "firing device_down env/d1", "firing device_down env/d2")
}

func TestDownAfterIgnoringSwitchingOffAndRemoving(t *testing.T) {
	r := newRig(t, nil, "a", "b", "c")
	r.settings.DownAfter = time.Minute
	r.settings.Ignored = new(config.Select("d2"))
	r.reload()
	r.slots(6, dead)
	r.expect()
	r.slots(1, dead)
	r.expect("firing device_down env/d0", "firing device_down env/d1")
	r.polled = r.polled[:1]
	r.crash()
	r.expect("resolved device_down env/d1: env/d1 is no longer watched")
	r.slots(7, dead)
	for range 2 { // the same outage twice, and so under two ids
		r.settings.Off = []string{config.DeviceDown}
		r.reload()
		r.slots(2, dead)
		r.settings.Off = nil
		r.reload()
		r.slots(1, dead)
		r.expect("resolved device_down env/d0", "firing device_down env/d0")
	}
}

func TestAFlappingDeviceIsToldOfThreeTimes(t *testing.T) {
	r := newRig(t, nil, "a")
	for i := range 50 {
		r.slots(3, dead)
		r.slots(2, good)
		if i%7 == 6 {
			r.crash()
		} else {
			r.reload()
		}
	}
	r.expect("firing", "resolved", "firing", "resolved", "firing")
	r.slots(1, good)
	if held := r.Firing(); len(held) != 1 || held[0].OverSince.IsZero() {
		t.Errorf("the held alert is %+v", held)
	}
	r.slots(7, good)
	r.expect("resolved device_down env/d0")
	r.advance(relapseWindow)
	r.slots(3, dead)
	if !r.Firing()[0].OverSince.IsZero() {
		t.Error("a device that is down is said to be back")
	}
	r.slots(1, good)
	r.expect("firing", "resolved")
}

func TestAStormIsTenAlertsAndOneForTheRest(t *testing.T) {
	r := newRig(t, nil, make([]string, 60)...)
	r.slots(3, dead)
	firstTen := slices.Repeat([]string{"firing device_down env/d"}, 10)
	r.expect(append(firstTen, "firing device_down *: more than 10 device_down alerts")...)
	r.crash()
	r.slots(40, dead)
	r.expect()
	if i := slices.IndexFunc(r.Firing(), func(a Alert) bool { return a.Grouped == 50 }); i < 0 || len(r.Firing()) != 11 {
		t.Errorf("firing: %v", r.Firing())
	}
	// The last device stays down, and must not hide behind the storm.
	r.slots(1, append(slices.Repeat([]any{good}, 59), dead)...)
	firstTen = slices.Repeat([]string{"resolved device_down env/d"}, 10)
	r.expect(append(firstTen, "resolved device_down *", "firing device_down env/d59")...)
	r.crash()
	r.slots(1, good)
	r.expect("resolved device_down env/d59")
	if len(r.Firing()) > 0 {
		t.Errorf("firing: %v", r.Firing())
	}
}

func TestALinkThatAnotherAgentTakesLeavesNoAlertBehind(t *testing.T) {
	r := newRig(t, nil, "gw", "gw", "b")
	r.slots(3, dead)
	r.expect("firing link_down gw", "firing device_down env/d2")
	r.crash()
	r.Release("is now watched by another member of the fleet", func(link string) bool { return link == "gw" })
	r.expect("resolved link_down gw: gw is now watched by another member")
	r.slots(3, dead) // it has come back
	r.expect("firing link_down gw")
}

func TestSpikesCloseTogetherAreOneAlert(t *testing.T) {
	r := newRig(t, nil, "a")
	for range 3 {
		r.slots(1, sdk.UncertainSensorNotAccurate)
		r.slots(spikeResolveAfter-1, good)
	}
	r.slots(9, sdk.Uncertain)
	r.expect("firing spike env/d0: t of env/d0 changed too fast: rose by 50")
	r.slots(1, good)
	r.expect("resolved spike env/d0")
}

func TestWhatADeviceReportsItselfIsNoSpike(t *testing.T) {
	r := newRig(t, nil, "a")
	observe := func(reported sdk.Quality, withSpike bool) {
		reading := r.reading(0, reported)
		reading.Problems[0].Flags = sdk.DeviceReported
		if withSpike {
			reading.SetProblem(1, sdk.UncertainSensorNotAccurate, "fell by 9")
		}
		r.ObserveFrame(frame.Of(reading))
		r.advance(interval)
	}

	observe(sdk.UncertainSensorNotAccurate, false)
	r.expect()

	// It does not hide a spike in another point, or keep the alert from ending.
	observe(sdk.Uncertain, true)
	r.expect("firing spike env/d0: " + r.polled[0].Source.Points[1].Name + " of env/d0 changed too fast: fell by 9")
	for range spikeResolveAfter {
		observe(sdk.UncertainSensorNotAccurate, false)
	}
	r.expect("resolved spike env/d0")
}

func TestValuesOfThePastRaiseNothing(t *testing.T) {
	r := newRig(t, above(30, 0, 0), "a")
	for _, flag := range []sdk.Flags{sdk.Backfilled, sdk.Imported} {
		for _, answer := range []any{99.0, sdk.UncertainSensorNotAccurate, dead, dead, dead} {
			reading := r.reading(0, answer)
			reading.Flags = flag
			r.ObserveFrame(frame.Of(reading))
		}
	}
	r.expect()
}

func largeRig(t testing.TB, devices int) (*rig, []sdk.Record) {
	rules := slices.Concat(above(30, 1, time.Minute), failureRate(), completenessRule())
	r := newRig(t, rules, make([]string, devices)...)
	var records []sdk.Record
	for i := range devices {
		records = append(records, r.reading(i, good))
	}
	return r, records
}

func TestAReadingThatChangesNothingAllocatesNothing(t *testing.T) {
	r, records := largeRig(t, 3)
	r.slots(3, dead, 99.0, good)
	r.slots(9, dead, 99.0, good)
	records[0] = r.reading(0, dead)
	records[1] = r.reading(1, 99.0)
	f := frame.Of(records...)
	if n := testing.AllocsPerRun(100, func() { r.ObserveFrame(f) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkObserve10000(b *testing.B) {
	r, records := largeRig(b, 10_000)
	f := frame.Of(records...)
	b.ReportAllocs()
	for b.Loop() {
		r.ObserveFrame(f)
	}
}

func BenchmarkLook10000(b *testing.B) {
	r, _ := largeRig(b, 10_000)
	r.advance(CheckInterval)
	for b.Loop() {
		r.advance(CheckInterval)
	}
}
