package rope

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func playWith(t *testing.T, settings, script string) (*tracker, *fakeSink) {
	t.Helper()
	in, err := configure(t, settings)
	must(t, err)
	sink := &fakeSink{counts: map[string]int64{}}
	r := newTracker(in, sink, t.Logf)
	play(r, script)
	return r, sink
}

func TestAHaltIsPartOfAPass(t *testing.T) {
	const (
		auto    = `"length_mm":10,"length_tolerance":0.1` // 20 samples, of which 18 cover it
		command = auto + `,"start":"command"`
		narrow  = `"frame":{"index":"frames","index_size":1,"samples_per_frame":1}`
		free    = `"frame":{"free_running":true}`
		none    = `"frame":{"index":"none"}`

		covered = "(it covered its length, and then there was no frame for 2s)"
		limit   = "(no frame for 30m0s, which is the halt limit)"
		again   = "(the sensor started again after a silence)"
		lapped  = "(more frames may be missing than the sensor's index can count)"
		started = "(a new run was started during a halt)"
	)
	tests := []struct{ name, settings, script, want, halts string }{
		{"goes on", auto, "a0-9 10s 10s a10-19 3s", "0/0.5 20-0 " + covered, "[10]"},
		{"goes on, by command", command, "ask ack a0-4 29m a5-9 29m a10-19 3s", "7/0.5 20-0 " + covered, "[5 10]"},
		{"no length", "", "a0-9 10s a10-19 31m", "0/0.5 20-0 " + limit, "[10]"},
		{"no length, both timeouts", `"idle_timeout":1000000000,"halt_limit":60000000000`, "a0-9 10s a10", "0/0.5 11-0 ()", "[10]"},
		{"the length of one run", command, "long ask ack a0-19 3s a20-29 3s", "7/0.5 30-0 " + covered, "[20]"},
		{"frames lost meanwhile", auto, "a0-9 10s a14-19 3s", "0/0.5 16-4 " + covered, "[10]"},
		{"out of order after it", auto, "a0-9 10s a11 a10 a12-19 3s", "0/0.5 20-0 " + covered, "[10]"},
		{"slow frames after a loss", auto, "a0-9 5s a11 5s a12 5s", "0/0.5 12-1 ()", "[10 13]"},
		{"sending on when covered", auto, "a0-99 1s a100-199", "0/0.5 200-0 ()", "[]"},

		{"the rest after the limit", auto, "a0-9 31m a10-19 1s", "0/0.5 10-0 " + limit + ", 0/0.5 10-10 ()", "[]"},
		{"the rest, by command", command, "ask ack a0-9 31m a10-19", "7/0.5 10-0 " + limit + ", 7/0.5 10-10 ()", "[]"},
		{"the rest within the tolerance", command, "ask ack a0-17 3s a18-19", "7/0.5 18-0 " + covered + ", 7/0.5 2-18 ()", "[]"},
		{"the rest with no index", command + "," + none, "ask ack a0-9 31m a0-4", "7/0.5 10-0 " + limit + ", 7/0.5 5-10 ()", "[]"},
		{"more than the length", auto, "a0-19 3s a20-24", "0/0.5 20-0 " + covered + ", 0/0.5 5-20 ()", "[]"},
		{"more than the length, by command", command, "ask ack a0-19 3s a20-24", "7/0.5 20-0 " + covered + ", 7/0.5 5-20 ()", "[]"},
		{"one frame more", command, "ask ack a0-18 1h a19 3s", "7/0.5 19-0 " + covered + ", 7/0.5 1-19 " + covered, "[]"},
		{"the rest after a wrap", `"length_mm":400,` + narrow, "a0-599 31m a600-609", "0/0.5 600-0 " + limit + ", 0/0.5 10-600 ()", "[]"},
		{"the rest, free-running", auto + "," + free, "a50-59 1s 31m a60-64", "0/0.5 10-0 " + limit + ", 0/0.5 5-10 ()", "[]"},
		{"the next pass, free-running", auto + "," + free, "a50-69 1s 3s a70-74 1s", "0/0.5 20-0 " + covered + ", 0/0.5 5-0 ()", "[]"},
		{"the next pass", auto, "a0-19 3s b0-4", "0/0.5 20-0 " + covered + ", 0/0.5 5-0 ()", "[]"},
		{"no whole number of samples", `"length_mm":10.2,"length_tolerance":0`, "a0-19 3s", "0/0.5 20-0 " + covered, "[]"},
		{"no rest after a stop", command, "ask ack a0-9 3s stop a10-14 3s", "7/0.5 10-0 (stop), ignored 5", "[10]"},
		{"a new pass is not the rest", command, "ask ack a0-9 31m b0-19 3s", "7/0.5 10-0 " + limit + ", ignored 20", "[]"},

		{"starts again", auto, "a0-9 3s b0-4", "0/0.5 10-0 " + again + ", 0/0.5 5-0 ()", "[10]"},
		{"starts again, the same samples", auto, "a0-9 3s a0-4", "0/0.5 10-0 " + again + ", 0/0.5 5-0 ()", "[10]"},
		{"starts again, by command", command, "ask ack a0-9 3s b0-4", "7/0.5 10-0 " + again + ", ignored 5", "[10]"},
		{"starts again when covered", auto, "a0-19 b0-4", "0/0.5 20-0 (the sensor restarted), 0/0.5 5-0 ()", "[]"},
		{"a restart within the tolerance", auto, "a0-17 b0-4", "0/0.5 18-0 (the sensor restarted), 0/0.5 5-0 (), restarts 1", "[]"},
		{"start", command, "ask ack a0-9 3s ask ack b0-4", "7/0.5 10-0 " + started + ", 7/0.5 5-0 ()", "[10]"},
		{"frames before the answer", command, "ask ack a0-9 3s ask b0-4 ack", "7/0.5 10-0 " + started + ", 7/0.5 5-0 ()", "[10]"},
		{"a start that fails", command, "ask ack a0-9 3s ask cancel a10-14", "7/0.5 15-0 ()", "[10]"},

		{"stray frames", auto, "a0-9 3s b0 3s b5000 z0 3s a10-14", "0/0.5 15-0 (), ignored 3", "[10]"},
		{"stray frames do not prolong it", auto, "a0-9 29m b5000 2m stop", "0/0.5 10-0 " + limit + ", ignored 1", "[10]"},
		{"a stray frame before a pass", auto, "b0 1m a0-4", "0/0.5 1-0 " + again + ", 0/0.5 5-0 ()", "[1]"},
		{"a stray frame before a run's first", command, "ask ack z500 1m a0-4", "7/0.5 5-0 (), bad_frames 1", "[]"},
		{"another IP address", command, "ask ack a0-9 1m y10-14", "7/0.5 15-0 ()", "[10]"},
		{"another sensor", auto, "a0-9 1m z0-4", "0/0.5 10-0 (another sensor began to send during a silence), 0/0.5 5-0 ()", "[10]"},
		{"one that sends all along", auto, "a0-4 z0 a5-9 z1-3000 a10-14", "0/0.5 15-0 (), ignored 3001", "[10]"},
		{"that one, after the run", auto, "a0-4 z0 a5-19 z1-3000", "0/0.5 20-0 " + covered + ", 0/0.5 1001-2000 (), ignored 2000", "[]"},
		{"no frame at all", command, "ask ack 29m 2m 1h a0-4", "7/0.5 5-0 ()", "[0]"},

		{"narrow", narrow, "a0-599 1m a600-699", "0/0.5 700-0 ()", "[600]"},
		{"narrow, a frame lost", narrow, "a0-599 1m a601-699 1s", "0/0.5 699-1 ()", "[600]"},
		{"narrow, starts again", narrow, "a0-699 1m b0-9", "0/0.5 700-0 " + again + ", 0/0.5 10-0 ()", "[700]"},
		{"narrow, starts again in turn", narrow, "a0-511 1m b0-9", "0/0.5 512-0 " + again + ", 0/0.5 10-0 ()", "[512]"},
		{"narrow, starts again just ahead", narrow, "a0-510 1m b0-9", "0/0.5 511-0 " + again + ", 0/0.5 10-0 ()", "[511]"},
		{"narrow, a long loss", narrow, "a0-599 3s a3700-3709 1s", "0/0.5 600-0 " + lapped + ", 0/0.5 10-116 (), restarts 1", "[600]"},
		{"narrow, a long loss later", narrow, "a0-599 20m a600-1699 500ms a2230-2239 1s", "0/0.5 1700-0 " + lapped + ", 0/0.5 10-182 (), restarts 1", "[600]"},
		{"narrow, a freeze", narrow, "a0-599 3s a600-609 a3700-3709 1s", "0/0.5 610-0 " + lapped + ", 0/0.5 10-116 (), restarts 1", "[600]"},
		{"a freeze", "", "a0-1999 12s a2000-2009 a14000-14009 1s", "0/0.5 2020-11990 ()", "[2000]"},
		{"a noticed freeze", auto, "a0-8 a10 freeze a9 a11-19 3s", "0/0.5 20-0 " + covered, "[]"},
		{"a freeze when covered", command, "ask ack a0-17 freeze a18-19 3s", "7/0.5 20-0 " + covered, "[]"},
		{"a freeze with a loss", free, "a500-2499 freeze a2500-2509 a14500-14509 1s", "0/0.5 2020-11990 ()", "[]"},
		{"a halt during a freeze", auto, "a0-9 freeze 3s a10-19", "0/0.5 20-0 ()", "[10]"},
		{"free-running, a freeze", free, "a500-2499 12s a2500-2509 a14500-14509 1s", "0/0.5 2020-11990 ()", "[2000]"},
		{"free-running", free, "a500-509 1s 1m a510-519", "0/0.5 20-0 ()", "[10]"},
		{"free-running, starts again", free, "a500-509 1s 1m b0-4 1s", "0/0.5 10-0 " + again + ", 0/0.5 5-0 ()", "[10]"},
		{"no index", none, "a0-9 1m a0-9", "0/0.5 20-0 ()", "[10]"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, sink := playWith(t, tt.settings, tt.script)
			if got := sink.String(); got != tt.want {
				t.Fatalf("got %q, want %q", got, tt.want)
			}
			if got := fmt.Sprint(sink.runs[0].halts); got != tt.halts {
				t.Errorf("the halts are %s, want %s", got, tt.halts)
			}
		})
	}
}

func TestTheRestOfAPassKeepsItsLength(t *testing.T) {
	_, sink := playWith(t, `"length_mm":10`, "long ask ack a0-9 31m a10-14 31m b0-4")
	for i, want := range []float64{15, 15, 10} {
		if got := sink.runs[i].pass; got != (sdk.Pass{Length: want, Tolerance: 0.01}) {
			t.Errorf("run %d has %+v, want a length of %v", i, got, want)
		}
	}
}

func TestDamageBeforeAHaltShowsInTheReason(t *testing.T) {
	for _, script := range []string{"a0-9 bad 3s 31m", "a0-9 3s bad b0-4", "a0-9 bad 3s ask ack", "a0-9 bad 3s stop"} {
		_, sink := playWith(t, "", script)
		if reason := sink.runs[0].ended; !strings.Contains(reason, "end may be missing") {
			t.Errorf("%s: %s", script, reason)
		}
	}
}

func TestDamageThatLooksLikeAHaltIsLogged(t *testing.T) {
	for script, want := range map[string]int{"a0-9 bad bad 3s 1m": 1, "a0-4 bad a5-9 3s": 0} {
		r, _ := playWith(t, "", "")
		lines := 0
		r.run.logf = func(string, ...any) { lines++ }
		play(r, script)
		if lines != want {
			t.Errorf("%s: the log has %d lines, want %d", script, lines, want)
		}
	}
}

func TestAHaltNeedsNoPolling(t *testing.T) {
	r, _ := playWith(t, "", "a0-9 3s")
	deadline, ok := r.deadline()
	if r.busy() || !ok || deadline.Sub(r.lastHeard) != 30*time.Minute {
		t.Errorf("busy is %v, and the deadline is %v after the last frame", r.busy(), deadline.Sub(r.lastHeard))
	}
}

func TestStartOrTheHaltLimitEndsAHaltedRun(t *testing.T) {
	in, sink, to := receive(t, `"start":"command","idle_timeout":20000000,"length_mm":100`)
	must(t, in.Start(sdk.WithStartLength(t.Context(), 50), sdk.StartOptions{}))
	send(t, openSocket(t), to, oneSampleFrame(1, 0))
	sink.waitUntil(t, func() (halted bool) {
		sink.locked(func() { halted = len(sink.runs[0].halts) > 0 })
		return halted
	})
	must(t, in.Start(t.Context(), sdk.StartOptions{}))
	sink.waitFor(t, "0/0.5 1-0 (a new run was started during a halt), 0/0.5 0-0 ()")
	first := sink.runs[0].pass
	second := sink.runs[1].pass
	if first.Length != 50 || second.Length != 100 {
		t.Errorf("the passes are %+v and %+v", first, second)
	}

	_, sink, to = receive(t, `"idle_timeout":20000000,"halt_limit":100000000`)
	send(t, openSocket(t), to, oneSampleFrame(1, 0))
	sink.waitFor(t, "0/0.5 1-0 (no frame for 100ms, which is the halt limit)")
}

func TestAFrozenProcessDoesNotTakeItsOwnSleepForSilence(t *testing.T) {
	in, sink, to := receive(t, `"idle_timeout":2000000000,"length_mm":0.5`)
	sensor := openSocket(t)
	send(t, sensor, to, oneSampleFrame(1, 0))
	sink.waitFor(t, "0/0.5 1-0 ()")

	// As after a freeze, the session wakes late and the next frame seems to have come late.
	s := in.session.Load()
	s.mu.Lock()
	time.Sleep(maxQuietTime + freezeTime/10)
	send(t, sensor, to, oneSampleFrame(1, 1))
	s.mu.Unlock()
	sink.waitFor(t, "0/0.5 2-0 ()")
}

func TestCheckPrintsTheLength(t *testing.T) {
	in, _ := configure(t, `"length_mm":1250000`)
	_, plan, err := in.Describe()
	must(t, err)
	if want := "length: a pass must cover 1250000 mm, to within 1 %"; !slices.Contains(plan, want) {
		t.Errorf("%q is not in %q", want, plan)
	}
}
