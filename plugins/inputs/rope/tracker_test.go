package rope

import (
	"cmp"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
)

// play takes steps, pauses, and frames of one sample as a letter for the pass
// that they belong to and a range of indexes. Pass z is another sensor's, and
// pass y comes from another IP address.
func play(r *tracker, script string) {
	now := time.Unix(1e9, 0)
	shape := r.recorder.shape
	shape.Axis.Start = 7
	pass := r.recorder.defaultPass
	for _, word := range strings.Fields(script) {
		switch word {
		case "ask":
			r.requestRun(runRequest{shape: shape, pass: pass, at: now})
		case "ack":
			r.beginRequested()
		case "cancel":
			r.cancelRequest()
		case "stop":
			r.stop("stop")
		case "long":
			pass.Length = 15
		case "back":
			shape.Axis.Step = -2
		case "bad":
			r.addDamaged(now)
		case "drop":
			r.addDropped(counterBufferDrops, 3)
		case "freeze":
			now = now.Add(12 * time.Second)
			r.noteFreeze(now)
			r.tick(now)
		default:
			pause, err := time.ParseDuration(word)
			if err != nil {
				now = playFrames(r, word, now)
				continue
			}
			now = now.Add(pause)
			r.tick(now)
		}
	}
}

// playFrames pushes the frames of a word such as "a0-9", a millisecond apart, and returns the time of the last.
func playFrames(r *tracker, word string, now time.Time) time.Time {
	letter := word[0]
	var from sender
	switch letter {
	case 'z':
		from.address = 1
	case 'y':
		from.ip = netip.IPv6Loopback()
	}

	firstText, lastText, _ := strings.Cut(word[1:], "-")
	first, _ := strconv.ParseUint(firstText, 10, 64)
	last, _ := strconv.ParseUint(cmp.Or(lastText, firstText), 10, 64)
	for n := first; n <= last; n++ {
		now = now.Add(time.Millisecond)
		f := frame.Frame{Index: n, Count: 1, Samples: []byte{letter, byte(n), byte(n >> 8), 0}}
		r.tick(now)
		r.push(from, sequence.Arrival{Frame: f, At: now})
	}
	return now
}

func TestWhenRunsBeginAndEnd(t *testing.T) {
	const idle = `"idle_timeout":2000000000`
	const command = `"start":"command"`
	const free = `"frame":{"free_running":true}`
	for name, tt := range map[string]struct{ settings, script, want string }{
		"silence":               {idle, "a0-9 1s a10 2s b0-4", "0/0.5 11-0 (no frame for 2s), 0/0.5 5-0 ()"},
		"joined in mid-run":     {"", "a500-509 1s", "0/0.5 10-500 ()"},
		"one stray frame":       {"", "a500 3s", "ignored 1"},
		"a short run, no wait":  {`"idle_timeout":10000000`, "a5-6 20ms", "0/0.5 2-5 (no frame for 10ms)"},
		"another sensor":        {"", "a0 z1 a1", "0/0.5 2-0 (), ignored 1"},
		"restart":               {"", "ask ack a0-99 b0-9", "7/0.5 100-0 (the sensor restarted), 0/0.5 10-0 (), restarts 1"},
		"restart, by command":   {command, "ask ack a0-99 b0-9", "7/0.5 100-0 (the sensor restarted), ignored 10, restarts 1"},
		"restart, backwards":    {"", "back ask ack a0-99 b0-9", "7/-2 100-0 (the sensor restarted), 0/-2 10-0 (), restarts 1"},
		"a halt":                {idle, "back ask ack a0-9 3s a10-19 3s a20-29 3s b0-4", "7/-2 10-0 (no frame for 2s), 7/-2 10-10 (no frame for 2s), 7/-2 10-20 (no frame for 2s), 0/0.5 5-0 ()"},
		"a new pass, late":      {idle, "back ask ack a0-9 3s b2-4 1s", "7/-2 10-0 (no frame for 2s), 0/0.5 3-2 ()"},
		"trail":                 {"", "a0-9 stop a10-5000 1s a5001 3s", "0/0.5 10-0 (stop), ignored 4992"},
		"afresh after a stop":   {"", "a0-9 stop a10 b0-4", "0/0.5 10-0 (stop), 0/0.5 5-0 (), ignored 1"},
		"outside a run":         {command, "a0-9 3s", "ignored 10"},
		"waits for its first":   {command, "ask ack 1h a0-4", "7/0.5 5-0 ()"},
		"frames before the ack": {command, "ask a0-4 ack a5", "7/0.5 6-0 ()"},
		"one before the ack":    {command, "a0-9 ask a10-11 b0 ack b1", "7/0.5 2-0 (), ignored 12"},
		"many before the ack":   {command, "a0-9 ask a10-11 b0-5 ack", "7/0.5 6-0 (), ignored 12"},
		"a sensor that goes on": {command, "a0-9 ask ack a10-19 1s", "7/0.5 10-10 (), ignored 10"},
		"start fails":           {command, "ask cancel a0-4", "ignored 5"},
		"free-running, again":   {free, "a50-59 stop ask a60-64 ack 1s", "0/0.5 10-0 (stop), 7/0.5 5-0 ()"},
		"no index, trail":       {`"frame":{"index":"none"}`, "a0-4 stop a5 3s b0", "0/0.5 5-0 (stop), 0/0.5 1-0 (), ignored 1"},
	} {
		in, err := configure(t, tt.settings)
		must(t, err)
		sink := &fakeSink{counts: map[string]int64{}}
		play(newTracker(in, sink, t.Logf), tt.script)
		if got := sink.String(); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func playNew(t *testing.T, script string) *fakeSink {
	in, err := configure(t, `"idle_timeout":2000000000`)
	must(t, err)
	sink := &fakeSink{counts: map[string]int64{}}
	play(newTracker(in, sink, t.Logf), script)
	return sink
}

func TestARunSaysWhenItsEndMayBeMissing(t *testing.T) {
	for script, want := range map[string]bool{
		"a0-9 bad 3s":            true,
		"a0-9 drop stop":         true,
		"a0-4 bad drop a9-12 3s": false,
		"bad ask ack stop":       false,
	} {
		if reason := playNew(t, script).runs[0].ended; strings.Contains(reason, "end may be missing") != want {
			t.Errorf("%s: %s", script, reason)
		}
	}
}

func TestADamagedFirstFrameIsCountedInItsRun(t *testing.T) {
	for script, want := range map[string]int64{"bad a1-2 bad a4-9 1s": 2, "bad bad a0-9": 0, "bad 1s bad a1-9 1s": 1} {
		sink := playNew(t, script)
		if sink.runs[0].counts[sequence.Bad] != want || sink.counts[sequence.Bad] != 2 {
			t.Errorf("%s: %d in the run, of %v", script, sink.runs[0].counts[sequence.Bad], sink.counts)
		}
	}
}
