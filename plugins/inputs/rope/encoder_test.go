package rope

import (
	"bytes"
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
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const withEncoder = `"frame":{"position_size":4,"position_mm":0.01,"samples_at":13}`

// drive plays a script for a sensor that sends a frame of 20 samples every 100 ms.
// "+300" and "-300" move the rope by so many mm at 10 mm a frame, "=3s" has it stand
// while the sensor sends, "3s" is a silence, and "zero" starts the index again.
func drive(t *testing.T, settings, script string) *fakeSink {
	t.Helper()
	in, err := configure(t, `"length_mm":2000,"length_tolerance":0.1,"halt_limit":60000000000,`+withEncoder+settings)
	must(t, err)
	sink := &fakeSink{counts: map[string]int64{}}
	r := newTracker(in, sink, t.Logf)
	now := time.Unix(1e9, 0)
	var index uint64
	noise := rand.NewChaCha8([32]byte{})
	var count uint32 = 123_456
	sendFrames := func(frames int, step int32) {
		for range frames {
			now = now.Add(100 * time.Millisecond)
			samples := make([]byte, 20*4)
			_, _ = noise.Read(samples)
			r.tick(now)
			f := frame.Frame{Index: index, Position: count, Count: 20, Samples: samples}
			r.push(sender{}, sequence.Arrival{Frame: f, At: now})
			index += 20
			count += uint32(step)
		}
	}
	for _, word := range strings.Fields(script) {
		mm, _ := strconv.Atoi(word[1:])
		duration, _ := time.ParseDuration(strings.TrimPrefix(word, "="))
		switch {
		case word == "ask":
			r.requestRun(runRequest{shape: in.shape, pass: in.pass, at: now})
		case word == "ack":
			r.beginRequested()
		case word == "stop":
			r.stop("stop")
		case word == "freeze":
			now = now.Add(12 * time.Second)
			r.noteFreeze(now)
			r.tick(now)
		case word == "zero":
			index = 0
		case word[0] == '+':
			sendFrames(mm/10, 1000)
		case word[0] == '-':
			sendFrames(mm/10, -1000)
		case word[0] == '=':
			sendFrames(int(duration/(100*time.Millisecond)), 0)
		default:
			now = now.Add(duration)
			r.tick(now)
		}
	}
	return sink
}

func TestTheEncoderHaltsAndEndsRuns(t *testing.T) {
	const (
		command = `,"start":"command"`
		whole   = "2000+0 covered"
	)
	// A run is its mm stored + its mm of holes, a word from why it ended, and its halts.
	tests := []struct{ name, settings, script, want string }{
		{"a standstill", "", "+1000 =10s +1000 =3s", whole + " halt at 1000"},
		{"a silent halt", "", "+1000 10s +1000 3s", whole + " halt at 990"},
		{"standing before the pass", "", "=10s +2000 =3s", whole + " halt at 0"},
		{"a rollback", "", "+1000 -300 +1300 =3s", whole + " halt at 1000"},
		{"the way back", "", "+2000 -2000 =10s", whole},
		{"a swing at the far end", "", "+2000 =3s -50 +80 -30 -2000 =10s", whole},
		{"the next pass", "", "+2000 =3s -2000 =3s +2000 =3s", whole + ", " + whole},
		{"the next pass after a short one", "", "+1900 =3s -1900 =3s +2000 =3s", "1900+0 covered, " + whole},
		{"the next pass after a silence", "", "+1900 3s zero +2000 3s", "1900+0 covered, " + whole},
		{"a stop between passes", "", "+2000 =3s stop -2000 +2000 =3s", whole + ", " + whole},
		{"no next pass by command", command, "ask ack +1900 =3s -1900 +2000 =3s", "1900+0 covered"},
		{"the rest", command, "ask ack +1000 =70s +1000 =3s", "1000+0 limit halt at 1000, 1000+1000 covered"},
		{"the rest after a silence", command, "ask ack +1000 70s +1000 3s", "1000+0 limit, 1000+1000 covered"},
		{"the rest without the standstills", "", "+500 =1s +500 70s +1000 3s", "1000+0 limit, 1000+1000 covered"},
		{"the last few mm", command, "ask ack +1950 =3s +50 =3s", "1950+0 covered, 50+1950 covered"},
		{"the last frame", command, "ask ack +1990 3s +10 3s", "1990+0 covered, 10+1990 covered"},
		{"more than the length", "", "+2000 =3s +2000 =3s", whole + ", 2000+2000 covered"},
		{"more than the length, by command", command, "ask ack +2000 3s +500 3s", whole + ", 500+2000 covered"},
		{"a freeze", "", "+1000 freeze +900 freeze +100 3s", whole},
		{"start in a standstill", command, "ask ack +1000 =3s ask =1s ack zero +2000 =3s", "1000+0 started halt at 1000, " + whole},
		{"frames before the answer", command, "ask ack +1000 =3s ask zero +100 ack +1900 =3s", "1000+0 restarted halt at 1000, " + whole},
		{"start between passes", command, "ask ack +1900 =3s -1900 ask =1s ack zero +2000 =3s", "1900+0 covered, " + whole},
		{"backwards", "", "-2000 =3s +2000 =3s", "0+0 backwards halt at 0, " + whole},
		{"stuck", command, "ask ack =10s stop", "0+0 showed halt at 0"},
		{"stuck half way", "", "+1000 =1s 70s", "1000+0 limit"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			sink := drive(t, tt.settings, tt.script)
			var got []string
			for _, run := range sink.runs {
				text := fmt.Sprintf("%d+%d", (run.next-run.lost)/2, run.lost/2)
				for _, word := range []string{"covered", "limit", "restarted", "started", "backwards", "showed"} {
					if strings.Contains(run.ended, word) {
						text += " " + word
						break
					}
				}
				for _, halt := range run.halts {
					text += fmt.Sprint(" halt at ", halt/2)
				}
				got = append(got, text)
			}
			if strings.Join(got, ", ") != tt.want || sink.counts[counterRestarts] > 0 {
				t.Errorf("got %q, want %q; the sink has %s", got, tt.want, sink)
			}
		})
	}
}

func TestASimulatedSensorsStandstillIsNotDistance(t *testing.T) {
	// Few enough datagrams for any socket buffer, however long the receiver stalls.
	const samples, stood = 2000, 500
	in, sink, to := receive(t, `"sensor":"127.0.0.1:1","commands":{"retries":20},"reorder_time":200000000,`+withEncoder)
	rope := ropemodel.Random(1, ropemodel.Plan{LengthMM: 1000, SpacingMM: 0.5})
	rope.Standstills = []ropemodel.Standstill{{AtSample: 1010, Samples: stood}}
	sensor, err := plant.StartRope(plant.RopeConfig{
		To:           to.String(),
		OnCommand:    true,
		Encoder:      true,
		Rope:         rope,
		Samples:      samples + stood,
		FrameSamples: 25,
		Rate:         20_000,
	})
	must(t, err)
	defer sensor.Close()
	in.Sensor = sensor.Address()
	must(t, in.Start(t.Context(), sdk.StartOptions{}))
	must(t, sensor.Wait(t.Context()))
	must(t, in.Stop(t.Context()))

	sink.waitFor(t, "0/0.5 2000-0 (stopped by command), standing 500")
	for first, data := range sink.runs[0].data {
		if first >= 1010 {
			first += stood
		}
		want := make([]int16, len(data)/2)
		sensor.Fill(0, first, want)
		if packed, _ := binary.Append(nil, binary.LittleEndian, want); !bytes.Equal(data, packed) {
			t.Errorf("the samples from %d are in the wrong place", first)
		}
	}
}
