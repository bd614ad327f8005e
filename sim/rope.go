package sim

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const ropeInput = `
[[inputs.rope]]
name = "hoist-1"
listen = %q
sensor = %q
start = %q
spacing_mm = %s
start_mm = %s
length_mm = %s
`

const encoderSettings = "position_at = 9, position_size = 4, position_mm = %v, samples_at = 13"

const ropeChecks = `
[[processors.flaws]]
inputs = ["hoist-1"]
area = { per_percent = %d, diameter_mm = 40, limits = [{ window = 6, percent = 6, grade = "moderate" }] }
`

type ropeOptions struct {
	metres      float64
	spacing     float64 // in mm
	breaks      int
	port        int
	startOn     string
	faults      string
	faultsEvery int

	config  plant.RopeConfig
	address string // where the sensor takes commands, once it runs
}

func (r *ropeOptions) addFlags(f *pflag.FlagSet) {
	f.Float64Var(&r.metres, "rope", 0, "add a rope sensor, and a rope of so many `metres`")
	f.Float64Var(&r.spacing, "rope-spacing", 0.006, "the `mm` between two samples; negative for a run backwards")
	f.IntVar(&r.config.Rate, "rope-rate", 500_000, "samples a second")
	f.IntVar(&r.breaks, "rope-breaks", 10, "how many breaks are planted")
	f.IntVar(&r.port, "rope-port", 19000, "the port that frames go to; 0 for a free one")
	f.StringVar(&r.startOn, "rope-start", "auto", "auto, or command to wait for start")
	f.IntVar(&r.config.Runs, "rope-runs", 1, "how many runs the sensor starts by itself; 0 for no end")
	f.DurationVar(&r.config.Pause, "rope-pause", 5*time.Second, "the wait before each of those runs")
	f.StringVar(&r.faults, "rope-faults", "", "the rope's `faults`, as below")
	f.IntVar(&r.faultsEvery, "rope-faults-every", 1, "only one run in so many has the faults; 2 for the second, the fourth and so on")
	f.BoolVar(&r.config.Encoder, "rope-encoder", false, "put an encoder's position into each frame")
}

// resolve checks the flags, and makes the sensor's configuration from them.
func (r *ropeOptions) resolve(flags *pflag.FlagSet, seed uint64, demo bool) error {
	if err := r.checkUnusedFlags(flags, demo); err != nil {
		return err
	}
	switch {
	case demo:
		r.useDemo(seed)
	case r.metres == 0:
		return nil
	default:
		if err := r.checkValues(flags); err != nil {
			return err
		}
		if err := r.planRuns(seed); err != nil {
			return err
		}
	}
	return r.setDestination()
}

// checkUnusedFlags refuses the rope's flags where they would have no effect.
func (r *ropeOptions) checkUnusedFlags(flags *pflag.FlagSet, demo bool) error {
	var err error
	flags.Visit(func(flag *pflag.Flag) {
		switch {
		case demo && strings.HasPrefix(flag.Name, "rope"):
			err = fmt.Errorf("--demo has its own rope, so it takes no --%s", flag.Name)
		case r.metres == 0 && strings.HasPrefix(flag.Name, "rope-"):
			err = fmt.Errorf("--%s needs --rope", flag.Name)
		}
	})
	return err
}

func (r *ropeOptions) checkValues(flags *pflag.FlagSet) error {
	spacing := math.Abs(r.spacing)
	// The ranges of floats are negated whole, so that NaN is refused too.
	switch {
	case !(r.metres > 0 && r.metres <= 100_000):
		return errors.New("--rope must be more than 0 and at most 100000 metres")
	case !(spacing >= 0.0001 && spacing <= 100):
		return errors.New("--rope-spacing must be from 0.0001 to 100 mm, of either sign")
	case r.config.Rate < 1:
		return errors.New("--rope-rate must be at least 1")
	case r.breaks < 0 || r.breaks > 100_000:
		return errors.New("--rope-breaks must be from 0 to 100000")
	case r.config.Runs < 0:
		return errors.New("--rope-runs cannot be negative")
	case r.faultsEvery < 1:
		return errors.New("--rope-faults-every must be at least 1")
	case r.startOn != "auto" && r.startOn != "command":
		return errors.New("--rope-start must be auto or command")
	case r.port == 0 && !flags.Changed("dir"):
		return errors.New("a free port for the rope can be found only through the pipeline; give --dir")
	}
	return nil
}

// planRuns generates the rope for a seed, and sets up the noise and the faults of each run.
func (r *ropeOptions) planRuns(seed uint64) error {
	c := &r.config
	plan := ropemodel.Plan{LengthMM: 1000 * r.metres, SpacingMM: r.spacing, Breaks: r.breaks, Losses: 1}
	c.Rope = ropemodel.Random(seed, plan)
	c.Samples = plan.Samples()
	c.OnCommand = r.startOn == "command"
	c.Delay = c.Pause
	if c.Runs == 0 {
		c.Runs = -1
	}

	pass := faultyPass{plan: plan, rate: c.Rate, rope: c.Rope, faults: plant.RopeFaults{Seed: seed}}
	if err := pass.addAll(r.faults); err != nil {
		return err
	}
	c.Faults = pass.faults
	c.ChangeFaults = r.faultsOfRun
	c.Change = func(run int, rope ropemodel.Rope) ropemodel.Rope {
		if r.hasFaults(run) {
			rope = pass.rope
		}
		return inspectAgain(run, rope)
	}
	return nil
}

// hasFaults reports whether a run, counted from 0, is one of those with the faults.
func (r *ropeOptions) hasFaults(run int) bool {
	return (run+1)%r.faultsEvery == 0
}

func (r *ropeOptions) faultsOfRun(run int, faults plant.RopeFaults) plant.RopeFaults {
	if r.hasFaults(run) {
		return faults
	}
	// The pipeline names the first index, so it holds for every run.
	return plant.RopeFaults{FirstIndex: faults.FirstIndex}
}

// setDestination decides where the frames go, and checks the finished configuration.
func (r *ropeOptions) setDestination() error {
	if r.port == 0 {
		port, err := freePort()
		if err != nil {
			return fmt.Errorf("finding a port for the rope: %w", err)
		}
		r.port = port
	}
	r.config.To = fmt.Sprintf("127.0.0.1:%d", r.port)
	return r.config.Validate()
}

func freePort() (int, error) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).Port, nil
}

// inspectAgain gives each run its own noise and drift.
func inspectAgain(run int, r ropemodel.Rope) ropemodel.Rope {
	r.NoiseSeed += uint64(run)
	return r
}

func (r *ropeOptions) start() (*plant.RopeSensor, error) {
	sensor, err := plant.StartRope(r.config)
	if err != nil {
		return nil, err
	}
	r.address = sensor.Address()
	return sensor, nil
}

// maxRateForDefaultBuffer is the rate at which the system's default socket buffer
// still holds over half a second. Asking for a larger one can bring a warning.
const maxRateForDefaultBuffer = 50_000

// tables returns the rope's part of the pipeline.
func (r *ropeOptions) tables() string {
	number := func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }
	toml := fmt.Sprintf(ropeInput, r.config.To, r.address, r.startOn,
		number(r.spacing), number(r.config.Rope.StartMM), number(1000*r.metres))
	if r.config.Rate <= maxRateForDefaultBuffer {
		toml += "socket_buffer = \"0B\"\n"
	}
	var frame []string
	if first := r.config.Faults.FirstIndex; first != 0 {
		frame = append(frame, fmt.Sprintf("first_index = %d", first))
	}
	if r.config.Encoder {
		frame = append(frame, fmt.Sprintf(encoderSettings, plant.EncoderMM))
	}
	if len(frame) > 0 {
		toml += "frame = { " + strings.Join(frame, ", ") + " }\n"
	}
	return toml + fmt.Sprintf(ropeChecks, ropemodel.CountsPerPercent)
}

// logPlanted logs the rope's damage by its true position, which slip, an offset or a reversal does not change.
func (r *ropeOptions) logPlanted(log *slog.Logger) {
	for _, b := range r.config.Rope.Breaks {
		log.Debug("planted a break", "true_position_mm", math.Round(b.PositionMM), "length_mm", math.Round(b.LengthMM))
	}
	for _, l := range r.config.Rope.Losses {
		log.Debug("planted a loss of area", "true_position_mm", math.Round(l.PositionMM), "length_mm", math.Round(l.LengthMM))
	}
}
