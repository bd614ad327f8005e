package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

var (
	trialRopes = flag.Int("ropes", 120, "the ropes of TestNoCompleteRunLacksAFlaw")
	trialSeed  = flag.Uint64("rope-seed", 1, "the seed of the first of them")
)

const (
	trialsPerAgent = 20
	trialLengthMM  = 8000
	// Every pass delivers this many samples, since one stray frame makes no run to judge.
	trialFirstSamples = 1000
	// The limit on loss of area is this many percent over six diameters of 40 mm.
	trialLossPercent = 4
	trialWindowMM    = 240
)

// trial is one rope on an input of its own. It is inspected twice, once with a fault.
type trial struct {
	input, address string
	rope           ropemodel.Rope
	encoder        bool
	rng            *rand.Rand
	// faultyPass is 0 or 1. A fault in the first has no earlier run to show it up.
	faultyPass int
	passes     [2]trialPass
}

// trialPass is what the sensor does in one inspection.
type trialPass struct {
	description string
	plant.RopeConfig
}

func newTrial(t *testing.T, seed uint64) *trial {
	address, err := testserver.FreeUDP()
	must(t, err)
	rng := rand.New(rand.NewPCG(seed, 15))
	spacing := []float64{0.2, 0.4, 0.5, 1}[rng.IntN(4)]

	// Half of the ropes have one break, so that a fault can leave a run with no flaw at all.
	plan := ropemodel.Plan{LengthMM: trialLengthMM, SpacingMM: spacing, Breaks: 1 + 7*rng.IntN(2), Losses: rng.IntN(3)}
	tr := &trial{
		input:      fmt.Sprint("rope-", seed),
		address:    address,
		rope:       ropemodel.Random(seed, plan),
		encoder:    rng.IntN(5) == 0,
		rng:        rng,
		faultyPass: rng.IntN(2),
	}

	for i := range tr.passes {
		tr.passes[i] = tr.healthyPass()
	}
	tr.addFault(&tr.passes[tr.faultyPass])
	return tr
}

func (tr *trial) between(low, high float64) float64 { return low + (high-low)*tr.rng.Float64() }

func (tr *trial) settings() string {
	text := fmt.Sprintf("[[inputs.rope]]\nname = %q\nlisten = %q\nspacing_mm = %v\nlength_mm = %v\n", tr.input,
		tr.address, tr.rope.SpacingMM, trialLengthMM)
	text += "idle_timeout = '1s'\nhalt_limit = '6s'\nbuffer = '500kB'\n"
	if tr.encoder {
		text += "[inputs.rope.frame]\nposition_at = 9\nposition_size = 4\nposition_mm = 0.01\nsamples_at = 13\n"
	}
	return text
}

// healthyPass shows the whole rope to a healthy sensor, though it may slip, go backwards or halt.
func (tr *trial) healthyPass() trialPass {
	p := trialPass{
		description: "sound",
		RopeConfig:  plant.RopeConfig{To: tr.address, Rope: tr.rope, Encoder: tr.encoder, Rate: 50_000},
	}

	p.Rope.NoiseSeed = tr.rng.Uint64()
	p.Rope.Slip = tr.between(-0.009, 0.009)
	p.Samples = int64(trialLengthMM / (p.Rope.SpacingMM * (1 + p.Rope.Slip)))
	if !tr.encoder && tr.rng.IntN(3) == 0 {
		p.description += ", reversed"
		p.Rope = p.Rope.Reversed(trialLengthMM)
	}
	if tr.rng.IntN(3) == 0 {
		p.description += ", with a silent halt"
		p.Faults.Halts = []plant.Halt{
			{AtSample: int64(tr.between(0.05, 0.95) * float64(p.Samples)), Duration: 1500 * time.Millisecond},
		}
	}
	return p
}

// addFault makes something go wrong, most often over a flaw.
func (tr *trial) addFault(p *trialPass) {
	flaw := tr.rope.Breaks[tr.rng.IntN(len(tr.rope.Breaks))].PositionMM
	at := max(1, int64(tr.between(0.05, 1)*float64(p.Rope.SampleAt(flaw))))
	var description string
	switch tr.rng.IntN(12) {
	case 0:
		description = "damaged to the end"
		p.Faults.DamageFrom = max(at, trialFirstSamples)
	case 1:
		description = "restarts"
		p.Faults.RestartAt = at
	case 2:
		description = "dies"
		p.Faults.DiesAt = max(at, trialFirstSamples)
	case 3:
		description = "loses frames"
		p.Faults.Seed = tr.rng.Uint64()
		p.Faults.Drop = tr.between(0.01, 0.1)
	case 4, 5:
		description = "stands and sends"
		standing := int64(tr.between(0.05, 0.5) * float64(p.Samples))
		p.Rope.Standstills = []ropemodel.Standstill{{AtSample: at, Samples: standing}}
		// Otherwise the pass is stopped when its count of samples seems right.
		if tr.rng.IntN(2) == 0 {
			p.Samples += standing
		}
	default:
		p.Rope.Faults = tr.channelFaults(flaw)
		description = fmt.Sprintf("%+v", p.Rope.Faults)
	}

	p.description = strings.Replace(p.description, "sound", description, 1)
}

func (tr *trial) channelFaults(flawMM float64) []ropemodel.ChannelFault {
	kinds := []ropemodel.FaultKind{ropemodel.Dead, ropemodel.Stuck, ropemodel.Saturated, ropemodel.Weak, ropemodel.Lifted}
	f := ropemodel.ChannelFault{Channel: tr.rng.IntN(2), Kind: kinds[tr.rng.IntN(len(kinds))], Gain: tr.between(0.02, 0.3)}
	if f.Channel == ropemodel.AreaChannel && len(tr.rope.Losses) > 0 {
		flawMM = tr.rope.Losses[0].PositionMM
	}

	f.FromMM = flawMM - tr.between(200, 1500)
	f.ToMM = flawMM + tr.between(200, 1500)
	// With no earlier run, a sensor that is weak all along cannot be told from a quiet rope,
	// nor a dead loss-of-area channel from a quiet one.
	needsBaseline := f.Kind == ropemodel.Weak || f.Kind == ropemodel.Lifted ||
		f.Kind == ropemodel.Dead && f.Channel == ropemodel.AreaChannel
	if (tr.faultyPass == 1 || !needsBaseline) && tr.rng.IntN(2) == 0 {
		f.FromMM = math.Inf(-1)
		f.ToMM = math.Inf(1)
	}
	if f.Kind != ropemodel.Lifted {
		return []ropemodel.ChannelFault{f}
	}

	// A sensor is lifted off the rope with both of its channels.
	other := f
	other.Channel = 1 - f.Channel
	return []ropemodel.ChannelFault{f, other}
}

// missing lists the planted flaws within the detector's limits that are not among a run's.
func (tr *trial) missing(p trialPass, found []ropeEvent) []string {
	has := func(kind string, trueMM, reach float64) bool {
		recorded := float64(p.Rope.SampleAt(trueMM)) * tr.rope.SpacingMM
		if tr.encoder {
			recorded = trueMM
		}
		return slices.ContainsFunc(found, func(e ropeEvent) bool {
			return e.Fields.Kind == kind && math.Abs(e.Fields.Position-recorded) <= reach+e.Fields.Width/2
		})
	}

	var missing []string
	for _, b := range tr.rope.Breaks {
		if !has("local_fault", b.PositionMM, 10) {
			missing = append(missing, fmt.Sprintf("%+v", b))
		}
	}

	for _, l := range tr.rope.Losses {
		// The loss fades in and out, and the channel drifts a little.
		overLimit := l.Percent*min(1, (l.LengthMM-40)/trialWindowMM) >= trialLossPercent+0.5
		if overLimit && !has("loss_of_area", l.PositionMM, l.LengthMM/2) {
			missing = append(missing, fmt.Sprintf("%+v", l))
		}
	}
	return missing
}

// ropeEvent is the start of a run, a flaw or a verdict.
type ropeEvent struct {
	Type, Input, Run string
	Fields           struct {
		Kind     string  `json:"flaw_kind"`
		Position float64 `json:"position_mm"`
		Width    float64 `json:"width_mm"`
		Complete bool
		Notes    string
	}
}

// trialSite has an agent with an input for each trial.
type trialSite struct {
	*site
	trials []*trial
}

// ropeEvents returns the events of one type, by input.
func (s *trialSite) ropeEvents(eventType string) map[string][]ropeEvent {
	events := map[string][]ropeEvent{}
	for line := range strings.Lines(s.expect(0, "events", "--type", eventType, "--json").Stdout) {
		var e ropeEvent
		must(s.t, json.Unmarshal([]byte(line), &e))
		events[e.Input] = append(events[e.Input], e)
	}
	return events
}

// inspectAll sends one pass of every rope, and returns the verdicts that follow the earlier ones, by input.
func (s *trialSite) inspectAll(pass int) map[string][]ropeEvent {
	earlier := s.ropeEvents("verdict")
	var sensors []*plant.RopeSensor
	for i, tr := range s.trials {
		config := tr.passes[pass].RopeConfig
		config.Delay = time.Duration(i) * 20 * time.Millisecond
		sensor, err := plant.StartRope(config)
		must(s.t, err)
		defer sensor.Close()
		sensors = append(sensors, sensor)
	}

	for _, sensor := range sensors {
		must(s.t, sensor.Wait(s.t.Context()))
	}
	verdicts := map[string][]ropeEvent{}
	testserver.Eventually(s.t, "every run's verdict", func() bool {
		// Verdicts are read first, so that a run which begins meanwhile is waited for.
		all := s.ropeEvents("verdict")
		starts := s.ropeEvents("run_start")
		for _, tr := range s.trials {
			verdicts[tr.input] = all[tr.input][len(earlier[tr.input]):]
			if len(verdicts[tr.input]) == 0 || len(all[tr.input]) < len(starts[tr.input]) {
				return false
			}
		}
		return true
	})
	return verdicts
}

// startTrialAgent starts an agent with an input for each trial.
func startTrialAgent(t *testing.T, trials []*trial) (*trialSite, *rig.Agent) {
	var pipeline strings.Builder
	for _, tr := range trials {
		pipeline.WriteString(tr.settings())
	}
	fmt.Fprintf(&pipeline, `[[processors.flaws]]
[processors.flaws.area]
per_percent = %d
diameter_mm = 40
limits = [{ window = 6, percent = %d }]
`,
		ropemodel.CountsPerPercent, trialLossPercent)
	s := newSite(t, pipeline.String())
	agent := s.start()
	s.awaitRopeInputs(len(trials))
	return &trialSite{site: s, trials: trials}, agent
}

// runTrials inspects each rope twice, and counts the complete runs of the passes without a fault and with one.
func runTrials(t *testing.T, seeds []uint64) (sound, faulty int64) {
	var trials []*trial
	for _, seed := range seeds {
		trials = append(trials, newTrial(t, seed))
	}

	s, agent := startTrialAgent(t, trials)
	for pass := range 2 {
		verdicts := s.inspectAll(pass)
		flaws := s.ropeEvents("flaw")
		for _, tr := range trials {
			p := tr.passes[pass]
			for _, verdict := range verdicts[tr.input] {
				if !verdict.Fields.Complete {
					if pass != tr.faultyPass {
						t.Logf("%s, pass %d (%s) is incomplete: %s", tr.input, pass, p.description, verdict.Fields.Notes)
					}
					continue
				}
				if pass == tr.faultyPass {
					faulty++
				} else {
					sound++
				}
				found := slices.DeleteFunc(slices.Clone(flaws[tr.input]), func(e ropeEvent) bool {
					return e.Run != verdict.Run
				})
				if missing := tr.missing(p, found); len(missing) > 0 {
					t.Errorf("%s, pass %d (%s) is complete, and lacks %s", tr.input, pass, p.description, missing)
				}
			}
		}
	}

	must(t, agent.Stop())
	return sound, faulty
}

func TestNoCompleteRunLacksAFlaw(t *testing.T) {
	var seeds []uint64
	for i := range *trialRopes {
		seeds = append(seeds, *trialSeed+uint64(i))
	}

	var soundComplete, faultyComplete atomic.Int64
	t.Run("seeds", func(t *testing.T) {
		for batch := range slices.Chunk(seeds, trialsPerAgent) {
			t.Run(fmt.Sprint("from ", batch[0]), func(t *testing.T) {
				t.Parallel()
				sound, faulty := runTrials(t, batch)
				soundComplete.Add(sound)
				faultyComplete.Add(faulty)
			})
		}
	})

	t.Logf("of %d ropes, %d passes with no fault and %d with one are complete", len(seeds), soundComplete.Load(),
		faultyComplete.Load())
	if 100*soundComplete.Load() < 99*int64(len(seeds)) {
		t.Error("under 99 % of the passes with no fault are complete")
	}
}
