package sim

import (
	"net"
	"path/filepath"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

func TestTheRopesPipelineNamesASensorThatObeys(t *testing.T) {
	dir := t.TempDir()
	stop := startSim(t, "--devices=0", "--rope=2", "--rope-spacing=-0.5", "--rope-port=0", "--rope-start=command",
		"--rope-faults=first-index=7", "--dir", dir)
	defer stop()
	var pipeline struct {
		Inputs struct {
			Rope []struct {
				Name, Listen, Sensor, Start string
				Spacing                     float64 `toml:"spacing_mm"`
				StartMM                     float64 `toml:"start_mm"`
				LengthMM                    float64 `toml:"length_mm"`
				Frame                       map[string]int
			}
		}
		Processors struct{ Flaws []map[string]any }
	}
	_, err := toml.DecodeFile(filepath.Join(dir, pipelineFile), &pipeline)
	must(t, err)
	in := pipeline.Inputs.Rope[0]
	if in.Name != "hoist-1" || in.Start != "command" || in.Spacing != -0.5 || in.StartMM != 2000 || in.LengthMM != 2000 ||
		in.Frame["first_index"] != 7 || len(pipeline.Processors.Flaws) != 1 {
		t.Fatalf("the pipeline is %+v", pipeline)
	}

	conn, err := net.ListenPacket("udp", in.Listen)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	sensor, err := net.ResolveUDPAddr("udp", in.Sensor)
	must(t, err)
	_, err = conn.WriteTo([]byte{1, 1, 0xC1, 0xE0}, sensor)
	must(t, err)
	b := make([]byte, 2000)
	for _, want := range []int{4, 11 + 4*360} {
		if n, _, err := conn.ReadFrom(b); n != want {
			t.Fatalf("%d bytes came, want %d; %v", n, want, err)
		}
	}
	if b[6] != 7 {
		t.Errorf("the first frame starts % X", b[:9])
	}
}

func TestTheDemosRopeWears(t *testing.T) {
	var r ropeOptions
	r.useDemo(1)
	sensor, err := plant.StartRope(plant.RopeConfig{
		To:        "127.0.0.1:19000",
		OnCommand: true,
		Samples:   1,
		Rope:      r.config.Rope,
		Change:    r.config.Change,
	})
	must(t, err)
	defer sensor.Close()
	later := sensor.Rope(2)
	first := sensor.Rope(0)
	last := sensor.Rope(1000)
	if len(later.Breaks) != len(first.Breaks)+1 || later.Breaks[0] != first.Breaks[0] ||
		later.Breaks[growingBreak].Height <= first.Breaks[growingBreak].Height || last.Breaks[growingBreak].Height > 20_000 {
		t.Errorf("the breaks go from %v through %v to %v", first.Breaks, later.Breaks, last.Breaks)
	}
}
