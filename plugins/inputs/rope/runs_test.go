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
func play(r *runs, script string) {
	now := time.Unix(1e9, 0)
	asked := r.shape
	asked.Axis.Start = 7
	pass := r.defaultPass
	steps := map[string]func(){"ask": func() { r.ask(request{shape: asked, pass: pass, at: now}) }, "ack": r.begin, "cancel": r.cancel, "stop": func() { r.end("stop") },
		"long": func() { pass.Length = 15 },
		"back": func() { asked.Axis.Step = -2 }, "bad": func() { r.damaged(now) }, "drop": func() { r.missed(bufferDrops, 3) }}
	for _, word := range strings.Fields(script) {
		if step := steps[word]; step != nil {
			step()
		} else if word == "freeze" {
			now = now.Add(12 * time.Second)
			r.thaw(now)
			r.tick(now)
		} else if d, err := time.ParseDuration(word); err == nil {
			now = now.Add(d)
			r.tick(now)
		} else {
			from, to, _ := strings.Cut(word[1:], "-")
			n, _ := strconv.ParseUint(from, 10, 64)
			for last, _ := strconv.ParseUint(cmp.Or(to, from), 10, 64); n <= last; n++ {
				now = now.Add(time.Millisecond)
				f := frame.Frame{Index: n, Count: 1, Samples: []byte{word[0], byte(n), byte(n >> 8), 0}}
				from := sender{address: uint64(word[0] / 'z')}
				if word[0] == 'y' {
					from.ip = netip.IPv6Loopback()
				}
				r.tick(now)
				r.push(from, sequence.Arrival{Frame: f, At: now})
			}
		}
	}
}

func TestWhenRunsBeginAndEnd(t *testing.T) {
	const idle = `"idle_timeout":2000000000`
	const command, free = `"start":"command"`, `"frame":{"free_running":true}`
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
		play(newRuns(in, sink, t.Logf), tt.script)
		if got := sink.String(); got != tt.want {
			t.Errorf("%s: got %q, want %q", name, got, tt.want)
		}
	}
}

func playNew(t *testing.T, script string) *fakeSink {
	in, err := configure(t, `"idle_timeout":2000000000`)
	must(t, err)
	sink := &fakeSink{counts: map[string]int64{}}
	play(newRuns(in, sink, t.Logf), script)
	return sink
}

func TestARunSaysWhenItsEndMayBeMissing(t *testing.T) {
	for script, want := range map[string]bool{"a0-9 bad 3s": true, "a0-9 drop stop": true, "a0-4 bad drop a9-12 3s": false, "bad ask ack stop": false} {
		if reason := playNew(t, script).runs[0].ended; strings.Contains(reason, "end may be missing") != want {
			t.Errorf("%s: %s", script, reason)
		}
	}
}

func TestADamagedFirstFrameIsCountedInItsRun(t *testing.T) {
	for script, want := range map[string]int64{"bad a1-2 bad a4-9 1s": 2, "bad bad a0-9": 0, "bad 1s bad a1-9 1s": 1} {
		if sink := playNew(t, script); sink.runs[0].counts[sequence.Bad] != want || sink.counts[sequence.Bad] != 2 {
			t.Errorf("%s: %d in the run, of %v", script, sink.runs[0].counts[sequence.Bad], sink.counts)
		}
	}
}
