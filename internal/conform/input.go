package conform

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	// shortTimeout is for a poll that is meant to fail.
	shortTimeout = 200 * time.Millisecond
	// maxLateness is how long past its timeout such a poll may be answered.
	maxLateness = 500 * time.Millisecond
	// maxHistorySteps bounds a walk through a log.
	maxHistorySteps = 10_000
)

func inputChecks() []Check {
	return []Check{
		{
			Name: "poll",
			Rule: "each poll gets one answer, with a value or a problem for each point",
			run:  checkPoll,
		},
		{
			Name: "deadline",
			Rule: "a silent device's poll is answered by its timeout, with no value",
			run:  checkDeadline,
		},
		{
			Name: "cancel",
			Rule: "a poll that has timed out lets go of its link",
			run:  checkCancelledPoll,
		},
		{
			Name: "neighbour",
			Rule: "a silent device holds up no other",
			run:  checkNeighbour,
		},
		{
			Name: "outage",
			Rule: "a device that is down gives no value, and is read when it is back",
			run:  checkDeviceOutage,
		},
		{
			Name: "reload",
			Rule: "a device can be replaced by another with the same settings",
			run:  checkDeviceReload,
		},
		{
			Name: "restart",
			Rule: "after kill -9, a new process describes and reads the device as before",
			run:  checkInputRestart,
		},
		{
			Name: "history",
			Rule: "a walk through the device's log keeps to its limit, and ends",
			run:  checkHistory,
		},
	}
}

func checkPoll(t *checkRun) error {
	in, d := t.startReading()
	second := in.add(2, object{}, t.settings())
	t.must("with the settings on the device, and not on the input", d.compare(second))
	for _, each := range []device{second, d, d} {
		t.must("reading the device", in.read(each))
	}
	return nil
}

const errNoSilentDevice = Skipped("it needs the peer's address, or the settings of a silent device")

func checkDeadline(t *checkRun) error {
	if t.relay == nil && t.Silent == "" {
		return errNoSilentDevice
	}
	in, d := t.startReading()
	if t.Silent != "" {
		d = in.add(2, t.settings(t.Silent), object{})
	} else {
		t.setPeer(modeSilent)
	}
	err := checkDuration(shortTimeout+maxLateness, func() {
		t.must("while the device was silent", in.poll(d, shortTimeout).requireNoValue())
	})
	t.must(fmt.Sprintf("a poll with a timeout of %v", shortTimeout), err)
	return nil
}

func checkCancelledPoll(t *checkRun) error {
	if t.relay == nil && t.Silent == "" {
		return errNoSilentDevice
	}
	in, d := t.startReading()
	if t.Silent == "" {
		t.setPeer(modeSilent)
		in.poll(d, shortTimeout)
		t.setPeer(modePassing)
		t.must("after a poll had timed out, and the device spoke again", in.read(d))
		return nil
	}
	// This device never answers, so a stuck read shows only in the reason that the Go SDK gives for the next poll.
	d = in.add(2, t.settings(t.Silent), object{})
	in.poll(d, shortTimeout)
	return t.eventually(func() error {
		a := in.poll(d, shortTimeout)
		if slices.ContainsFunc(a.problems, func(p *wire.Problem) bool { return p.Reason == wire.LinkHeld }) {
			return errors.New(wire.LinkHeld)
		}
		return nil
	})
}

func checkNeighbour(t *checkRun) error {
	var settings object
	switch {
	case t.Silent != "":
		settings = t.settings(t.Silent)
	case t.relay != nil:
		settings = t.settingsVia(t.newRelay(""))
	default:
		return errNoSilentDevice
	}
	in, d := t.startReading()
	silentDevice := in.add(2, settings, object{})
	if silentDevice.Link == d.Link && d.Link != "" {
		return Skipped("the silent device is on the same link")
	}
	in.sendPoll(silentDevice, 2*t.Patience)
	time.Sleep(backgroundWorkTime) // Its read must have begun.
	err := t.eventually(func() error {
		a := in.poll(d, t.Patience/5)
		if a.device != d.id {
			t.must("the silent device", errors.New("it was answered for before its neighbour, and long before its timeout"))
		}
		return a.requireValue()
	})
	t.must("while another device was silent", err)
	return nil
}

func checkDeviceOutage(t *checkRun) error {
	if t.relay == nil {
		return errNoPeer
	}
	in, d := t.startReading()
	t.setPeer(modeDown)
	for range 2 {
		t.must("while the device was down", in.poll(d, shortTimeout).requireNoValue())
	}
	t.setPeer(modePassing)
	t.must("when the device was back", in.read(d))
	return nil
}

func checkDeviceReload(t *checkRun) error {
	in, old := t.startReading()
	d := in.add(2, t.settings(), object{})
	in.remove(old.id)
	t.must("after its predecessor was removed", in.read(d))
	return nil
}

func checkInputRestart(t *checkRun) error {
	in, before := t.startReading()
	in.sendPoll(before, t.Patience)
	in.kill()
	_, after := t.startReading()
	return before.compare(after)
}

func checkHistory(t *checkRun) error {
	in := t.startInput()
	d := in.add(1, t.settings(), object{})
	if len(d.Logged) == 0 {
		return Skipped("the device has no log")
	}
	now := time.Now()
	step := &wire.HistoryStep{
		Device:  d.id,
		Timeout: int64(t.Patience / 2),
		From:    now.Add(-time.Hour).UnixNano(),
		To:      now.UnixNano(),
		Limit:   10,
		Zone:    "UTC",
	}
	for range maxHistorySteps {
		found, err := call(t, wire.NewInputClient(in.conn).History, step)
		t.must("History", err)
		records, err := unpackAnswers(found.Records, func(uint32) []*wire.Point { return d.points }, false)
		t.must("the records of a step", err)
		switch {
		case len(records) != len(found.Times):
			return errors.New("times does not have an entry for each record")
		case len(records) > int(step.Limit):
			return fmt.Errorf("a step has %d records, and its limit was %d", len(records), step.Limit)
		case found.Done:
			return nil
		}
		step.Cursor = found.Cursor
		time.Sleep(min(time.Duration(found.Wait), t.Patience))
	}
	return fmt.Errorf("the last hour was not done after %d steps", maxHistorySteps)
}
