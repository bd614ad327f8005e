package rope

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/frame"
	"github.com/rollcall-agent/rollcall/plugins/inputs/rope/internal/sequence"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// hoist moves a rope of 2,000 mm past a sensor that sends a frame of 20 samples every
// 100 ms. Each sample holds its true place, so a test can see where it should be stored.
type hoist struct {
	t       *testing.T
	in      *input
	sink    *fakeSink
	tracker *tracker

	now   time.Time
	index uint64
	place int64 // of the rope, in samples of 0.5 mm
	datum int64 // the place at which the encoder counts 0
	noise *rand.Rand
}

const hoistFrameSamples = 20

func newHoist(t *testing.T, settings string) *hoist {
	t.Helper()
	in, err := configure(t, `"length_mm":2000,"halt_limit":60000000000,`+settings)
	must(t, err)
	h := &hoist{
		t:     t,
		in:    in,
		sink:  &fakeSink{counts: map[string]int64{}},
		now:   time.Unix(1e9, 0),
		noise: rand.New(rand.NewPCG(1, 1)),
	}
	h.startInput()
	return h
}

func (h *hoist) startInput() { h.tracker = newTracker(h.in, h.sink, func(string, ...any) {}) }

// play takes a script. "+300" and "-300" move the rope by so many mm, and "?300" moves it on while
// the frames are lost. "=3s" has it stand while the sensor sends, and "3s" is a silence.
// "zero" starts the index again, and "reset" the encoder's count. "rewind" puts the rope
// at its start, and "agent" restarts the agent.
func (h *hoist) play(script string) {
	for _, word := range strings.Fields(script) {
		mm, _ := strconv.Atoi(word[1:])
		duration, _ := time.ParseDuration(strings.TrimPrefix(word, "="))
		switch {
		case word == "ask":
			h.tracker.requestRun(runRequest{shape: h.in.shape, pass: h.in.pass, at: h.now})
		case word == "ack":
			h.tracker.beginRequested()
		case word == "cancel":
			h.tracker.cancelRequest()
		case word == "stop":
			h.tracker.stop("stop")
		case word == "agent":
			h.restartAgent()
		case word == "zero":
			h.index = 0
		case word == "reset":
			h.datum = h.place
		case word == "rewind":
			h.place = 0
		case word[0] == '+':
			h.send(mm/10, 1)
		case word[0] == '-':
			h.send(mm/10, -1)
		case word[0] == '=':
			h.send(int(duration/(100*time.Millisecond)), 0)
		case word[0] == '?':
			h.index += 2 * uint64(mm)
			h.place += 2 * int64(mm)
			h.wait(time.Duration(mm) * 10 * time.Millisecond)
		default:
			h.wait(duration)
		}
	}
}

func (h *hoist) wait(d time.Duration) {
	h.now = h.now.Add(d)
	h.tracker.tick(h.now)
}

func (h *hoist) send(frames int, direction int64) {
	for range frames {
		h.wait(100 * time.Millisecond)
		f := frame.Frame{Index: h.index, Position: uint32(50 * (h.place - h.datum)), Count: hoistFrameSamples}
		for range hoistFrameSamples {
			f.Samples = binary.LittleEndian.AppendUint16(f.Samples, uint16(h.place))
			f.Samples = binary.LittleEndian.AppendUint16(f.Samples, uint16(h.noise.Uint32()))
			h.place += direction
		}
		h.index += hoistFrameSamples
		h.tracker.push(sender{}, sequence.Arrival{Frame: f, At: h.now})
	}
}

func (h *hoist) restartAgent() {
	h.tracker.flush()
	h.startInput()
	if run := h.sink.open; run != nil {
		h.sink.End("the agent stopped")
		h.tracker.run.restore(h.in.shape.Axis,
			sdk.Interruption{Start: run.shape.Axis.Start, Step: run.shape.Axis.Step, Extent: run.next})
	}
}

// describe lists each run as its mm stored + its mm of holes, with a "?" if it has `restarts`.
func (h *hoist) describe() string {
	var runs []string
	for _, run := range h.sink.runs {
		restarts := strings.Repeat("?", int(run.counts[counterRestarts]))
		runs = append(runs, fmt.Sprintf("%d+%d%s", (run.next-run.lost)/2, run.lost/2, restarts))
	}
	return strings.Join(runs, " ")
}

// worstShiftMM returns how far from its true place any sample is stored, in a run that has no `restarts`.
func (h *hoist) worstShiftMM() int64 {
	var worst int64
	for _, run := range h.sink.runs {
		if run.counts[counterRestarts] > 0 {
			continue
		}
		for first, samples := range run.data {
			shift := int64(int16(binary.LittleEndian.Uint16(samples))) - first
			worst = max(worst, shift/2, -shift/2)
		}
	}
	return worst
}

func TestARunThatMayHaveBegunInMidPassSaysSo(t *testing.T) {
	const (
		free    = `"frame":{"free_running":true}`
		command = `"start":"command"`
		endless = `"frame":{"free_running":true,"position_size":4,"position_mm":0.01,"samples_at":13}`
	)
	tests := []struct{ name, settings, script, want string }{
		{"a restart after one frame", "", "+10 zero +1990 3s", "10+0 1990+0?"},
		{"a restart after one frame, encoder", withEncoder, "+10 zero +1990 3s", "10+0 1990+0?"},

		{"a reboot", "", "+1000 5s zero +1000 70s", "1000+0 1000+0?"},
		{"a reboot, encoder", withEncoder, "+1000 5s zero +1000 70s", "1000+0 1000+0?"},
		{"a reboot in a standstill", withEncoder, "+1000 =5s zero +1000 =70s", "1000+0 1000+0?"},
		{"a reboot after the halt limit", "", "+1000 70s zero +1000 70s", "1000+0 1000+0?"},
		{"a reboot, and the hoist turns back", "", "+1000 5s zero +1000 3s -1000 3s", "1000+0 2000+0?"},
		{"a reboot, and a stop", "", "+1000 5s zero +1000 stop", "1000+0 1000+0?"},
		{"a reboot, and the agent stops", "", "+1000 5s zero +500 agent", "1000+0 500+0?"},
		{"two reboots", "", "+500 5s zero +500 5s zero +1000 70s", "500+0 500+0? 1000+0?"},
		{"a power cut", "", "+1000 agent 5m zero +1000 70s", "1000+0 1000+0?"},
		{"the agent restarts, free-running", free, "+1000 3s agent +1000 70s", "1000+0 1000+0?"},
		{"the agent restarts in a standstill", withEncoder, "+1000 =10s agent +1000 70s", "1000+0 1000+2000?"},
		{"the agent restarts in a long standstill", endless, "+1000 =3s agent =70s +1000 =70s", "1000+0 0+0 1000+0?"},
		{"the rest of a restarted run", "", "+500 zero +500 70s +1000 70s", "500+0 500+0? 1000+500?"},
		{"the rest of a restarted run, encoder", withEncoder, "+500 zero +500 70s +1000 70s", "500+0 500+0? 1000+500?"},
		{"the count is reset in a silence", withEncoder, "+400 3s reset +1600 70s", "1600+0?"},
		{"the rope turns in mid-pass", withEncoder, "+1000 -600 =70s +1600 =70s", "1000+0 1600+0?"},

		{"a whole pass after a short one", "", "+1000 5s rewind zero +2000 3s", "1000+0 2000+0"},
		{"it halts beyond what was left", "", "+1500 5s rewind zero +1000 3s +1000 3s", "1500+0 2000+0"},
		{"it halts, with an encoder", withEncoder, "+1000 5s rewind zero +500 3s +1500 3s", "1000+0 2000+0"},
		{"it halts after the halt limit", "", "+1000 70s rewind zero +500 3s +1500 3s", "1000+0 2000+0"},
		{"it halts after a stop", "", "+1000 3s stop rewind zero +500 3s +1500 3s", "1000+0 2000+0"},
		{"it halts after a start", "", "+1000 3s ask ack rewind zero +500 3s +1500 3s", "1000+0 2000+0"},
		{"it halts after a stray frame", "", "+10 5s rewind zero +500 3s +1500 3s", "10+0 2000+0"},
		{"it halts after a pass in two runs", "", "+1000 zero +1000 5s rewind zero +500 3s +1500 3s", "1000+0 1000+0? 2000+0"},
		{"a short pass after a whole one", "", "+2000 3s rewind zero +1000 70s", "2000+0 1000+0"},
		{"the rope goes back in a silence", withEncoder, "+400 3s rewind +2000 3s", "2000+0"},
		// No count shows the travel of the last frame before the silence.
		{"it goes back and not as far again", withEncoder, "+400 3s rewind +300 70s", "390+0"},
		{"the rest of a pass", "", "+500 70s +500 70s", "500+0 500+500"},
		{"the agent restarts", "", "+500 3s agent +500 70s", "500+0 500+500"},
		{"a first frame is lost, encoder", withEncoder, "?10 +1990 3s", "1990+10"},
		{"the rope goes on while a start fails", withEncoder + "," + command, "ask ack +1000 =70s ask +200 cancel +800 =3s", "1000+0 1000+1000"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			h := newHoist(t, tt.settings)
			h.play(tt.script)
			if got := h.describe(); got != tt.want || h.worstShiftMM() > 0 {
				t.Errorf("got %q, want %q; samples are up to %d mm from their places", got, tt.want, h.worstShiftMM())
			}
		})
	}
}

func TestAStopDoesNotDeafenTheInputToASensorThatAlwaysSends(t *testing.T) {
	for script, want := range map[string]string{
		"+1000 stop -1000 =3s +2000 =3s":      "1000+0 2000+0",
		"+200 stop +1800 -2000 +2000 =3s":     "200+0 2000+0",
		"+1000 =3s stop -1000 +2000 =3s":      "1000+0 2000+0",
		"+1000 stop +300 -400 +600 -400 +900": "1000+0",
	} {
		h := newHoist(t, withEncoder)
		h.play(script)
		if got := h.describe(); got != want || h.worstShiftMM() > 0 {
			t.Errorf("%s: got %q, want %q; samples are up to %d mm from their places", script, got, want, h.worstShiftMM())
		}
	}
}

func TestNoRunIsShiftedWithoutSayingSo(t *testing.T) {
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 2))
		mishaps := []string{"3s", "70s", "?50", "?300", "ask cancel", "3s ask cancel"}
		sensorRestarts := []string{"zero", "3s zero", "70s zero", "agent 3s zero"}
		agentRestarts := []string{"agent", "3s agent"}
		settings := ""
		if seed%2 == 0 {
			settings = withEncoder
			mishaps = append(mishaps, "=3s", "=70s", "=70s ask +100 cancel")
			sensorRestarts = append(sensorRestarts, "=3s zero")
		}
		// An input that starts is not told whether the run that it goes on from had `restarts`.
		if seed%4 < 2 {
			mishaps = append(mishaps, sensorRestarts...)
		} else {
			mishaps = append(mishaps, agentRestarts...)
		}
		var script strings.Builder
		for range 3 {
			for range rng.IntN(4) {
				fmt.Fprintf(&script, "+%d %s ", 100+10*rng.IntN(25), mishaps[rng.IntN(len(mishaps))])
			}
			fmt.Fprintf(&script, "+50 %s rewind zero ", []string{"3s", "70s", "stop 3s"}[rng.IntN(3)])
		}
		h := newHoist(t, settings)
		h.play(script.String() + "agent")
		if shift := h.worstShiftMM(); shift > 0 {
			t.Errorf("seed %d: %sgives %s, with samples %d mm from their places", seed, &script, h.describe(), shift)
		}
	}
}
