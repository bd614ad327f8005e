package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

const (
	maxSlip = 0.5
	maxHalt = 24 * time.Hour
)

// motionFaults change which sample lies at a place. They are applied in this
// order, and before the faults that name a place.
var motionFaults = []string{"reversed", "offset", "slip", "standstill"}

var channelNames = map[string]int{"lf": ropemodel.FaultChannel, "lma": ropemodel.AreaChannel}

var channelFaultKinds = map[string]ropemodel.FaultKind{
	"dead":      ropemodel.Dead,
	"stuck":     ropemodel.Stuck,
	"saturated": ropemodel.Saturated,
	"weak":      ropemodel.Weak,
	"lifted":    ropemodel.Lifted,
}

// faultyPass is a pass of the rope with the faults of --rope-faults. Every
// place in that flag is a true one, in metres from the rope's zero.
type faultyPass struct {
	plan   ropemodel.Plan
	rate   int
	rope   ropemodel.Rope
	faults plant.RopeFaults
}

// addAll applies a list of faults, whose order does not matter.
func (p *faultyPass) addAll(list string) error {
	faults := strings.FieldsFunc(list, func(c rune) bool { return c == ',' })
	slices.SortStableFunc(faults, func(a, b string) int { return faultOrder(a) - faultOrder(b) })
	for _, fault := range faults {
		name, value, _ := strings.Cut(fault, "=")
		if err := p.add(name, value); err != nil {
			return fmt.Errorf("--rope-faults %q: %w", fault, err)
		}
	}
	p.faults.ExtraSamples = p.samples() - p.plan.Samples()
	return nil
}

// faultOrder returns when a fault is applied: lower numbers come first.
func faultOrder(fault string) int {
	name, _, _ := strings.Cut(fault, "=")
	if i := slices.Index(motionFaults, name); i >= 0 {
		return i
	}
	return len(motionFaults)
}

func (p *faultyPass) add(name, value string) error {
	if kind, ok := channelFaultKinds[name]; ok {
		return p.addChannelFault(kind, value)
	}
	var err error
	switch name {
	case "reversed":
		err = p.reverse(value)
	case "offset":
		err = p.addOffset(value)
	case "slip":
		err = p.setSlip(value)
	case "standstill":
		err = p.addStandstill(value)
	case "halt":
		err = p.addHalt(value)
	case "damage-from":
		p.faults.DamageFrom, err = p.sampleAt(value)
	case "die":
		p.faults.DiesAt, err = p.sampleAt(value)
	default:
		err = p.addFrameFault(name, value)
	}
	return err
}

// addFrameFault applies a fault that is not tied to a place on the rope.
func (p *faultyPass) addFrameFault(name, value string) error {
	f := &p.faults
	var number uint64
	var err error
	switch name {
	case "drop":
		f.Drop, err = strconv.ParseFloat(value, 64)
	case "damage":
		f.Damage, err = strconv.ParseFloat(value, 64)
	case "repeat":
		f.Repeat, err = strconv.ParseFloat(value, 64)
	case "reorder":
		f.Reorder, err = strconv.ParseFloat(value, 64)
	case "garbage":
		f.Garbage, err = strconv.ParseFloat(value, 64)
	case "status":
		number, err = strconv.ParseUint(value, 0, 8)
		f.Status = byte(number)
		// The status is set in the middle tenth of the pass.
		f.StatusFrom = p.samples() * 45 / 100
		f.StatusTo = p.samples() * 55 / 100
	case "first-index":
		number, err = strconv.ParseUint(value, 0, 32)
		f.FirstIndex = uint32(number)
	case "restart":
		number, err = strconv.ParseUint(value, 0, 63)
		f.RestartAt = int64(number)
	case "deaf":
		number, err = strconv.ParseUint(value, 0, 31)
		f.DeafTo = int(number)
	default:
		err = fmt.Errorf("%q is not a fault of a rope", name)
	}
	return err
}

func (p *faultyPass) reverse(value string) error {
	if value != "" {
		return errors.New("it takes no value")
	}
	p.rope = p.rope.Reversed(p.plan.LengthMM)
	return nil
}

func (p *faultyPass) addOffset(value string) error {
	mm, err := parseMetres(value)
	if err != nil {
		return err
	}
	p.rope = p.rope.Offset(mm)
	if travel := p.travelMM(); travel <= 0 || travel >= 2*p.plan.LengthMM {
		return errors.New("the offset must be shorter than the rope")
	}
	return nil
}

func (p *faultyPass) setSlip(value string) error {
	slip, err := strconv.ParseFloat(value, 64)
	if err != nil || math.IsNaN(slip) || math.Abs(slip) > maxSlip {
		return fmt.Errorf("the slip must be a share from %v to %v, such as 0.01 for 1 %%", -maxSlip, maxSlip)
	}
	p.rope.Slip = slip
	return nil
}

func (p *faultyPass) addHalt(value string) error {
	halt, err := p.parseHalt(value)
	if err != nil {
		return err
	}
	p.faults.Halts = append(p.faults.Halts, halt)
	return nil
}

func (p *faultyPass) addStandstill(value string) error {
	halt, err := p.parseHalt(value)
	if err != nil {
		return err
	}
	samples := int64(math.Ceil(halt.Duration.Seconds() * float64(p.rate)))
	// The standstills further on begin that many samples later.
	for i, other := range p.rope.Standstills {
		if other.AtSample >= halt.AtSample {
			p.rope.Standstills[i].AtSample += samples
		}
	}
	p.rope.Standstills = append(p.rope.Standstills, ropemodel.Standstill{AtSample: halt.AtSample, Samples: samples})
	return nil
}

// parseHalt reads TIME@METRES.
func (p *faultyPass) parseHalt(value string) (plant.Halt, error) {
	durationText, place, ok := strings.Cut(value, "@")
	if !ok {
		return plant.Halt{}, errors.New("give a time and a place in metres, such as 10s@12.5")
	}
	duration, err := time.ParseDuration(durationText)
	if err != nil || duration <= 0 || duration > maxHalt {
		return plant.Halt{}, errors.New("the time must be more than 0 and at most 24h, such as 10s")
	}
	sample, err := p.sampleAt(place)
	if err != nil {
		return plant.Halt{}, err
	}
	return plant.Halt{AtSample: sample, Duration: duration}, nil
}

// addChannelFault reads CHANNEL[:GAIN][@FROM..TO].
func (p *faultyPass) addChannelFault(kind ropemodel.FaultKind, value string) error {
	value, stretch, hasStretch := strings.Cut(value, "@")
	name, gainText, hasGain := strings.Cut(value, ":")
	channel, ok := channelNames[name]
	if !ok {
		return errors.New("the channel must be lf or lma")
	}

	fault := ropemodel.ChannelFault{Channel: channel, Kind: kind, FromMM: math.Inf(-1), ToMM: math.Inf(1)}
	var err error
	if kind == ropemodel.Weak || kind == ropemodel.Lifted {
		fault.Gain, err = strconv.ParseFloat(gainText, 64)
		if err != nil || math.IsNaN(fault.Gain) || fault.Gain < 0 || fault.Gain > 1 {
			return fmt.Errorf("give a gain from 0 to 1 after the channel, such as %s:0.1", name)
		}
	} else if hasGain {
		return errors.New("only weak and lifted take a gain")
	}
	if hasStretch {
		fault.FromMM, fault.ToMM, err = p.parseStretch(stretch)
		if err != nil {
			return err
		}
	}
	p.rope.Faults = append(p.rope.Faults, fault)
	return nil
}

// parseStretch reads FROM..TO, in which an end that is left out has no bound.
func (p *faultyPass) parseStretch(text string) (fromMM, toMM float64, err error) {
	from, to, ok := strings.Cut(text, "..")
	if !ok {
		return 0, 0, errors.New("give a stretch in metres, such as 5..12, or 5.. for the rest of the rope")
	}
	fromMM = math.Inf(-1)
	if from != "" {
		fromMM, err = parseMetres(from)
		if err != nil {
			return 0, 0, err
		}
	}

	toMM = math.Inf(1)
	if to != "" {
		toMM, err = parseMetres(to)
		if err != nil {
			return 0, 0, err
		}
	}
	if fromMM >= toMM {
		return 0, 0, errors.New("give the lesser end of the stretch first")
	}
	if toMM <= 0 || fromMM >= p.plan.LengthMM {
		return 0, 0, fmt.Errorf("the stretch is not on the rope, which goes from 0 to %v m", p.plan.LengthMM/1000)
	}
	return fromMM, toMM, nil
}

// sampleAt returns the sample at which the pass reaches a place in metres.
func (p *faultyPass) sampleAt(place string) (int64, error) {
	mm, err := parseMetres(place)
	if err != nil {
		return 0, err
	}
	sample := p.rope.SampleAt(mm)
	if sample == 0 || sample >= p.samples() {
		return 0, fmt.Errorf("the place must lie between the ends of the pass, which goes from %v to %v m", p.rope.StartMM/1000, p.endMM()/1000)
	}
	return sample, nil
}

// endMM returns the end of the rope at which the pass stops.
func (p *faultyPass) endMM() float64 {
	if p.rope.SpacingMM < 0 {
		return 0
	}
	return p.plan.LengthMM
}

// travelMM returns how far the rope moves, which is negative if the pass starts beyond its end.
func (p *faultyPass) travelMM() float64 {
	return (p.endMM() - p.rope.StartMM) * math.Copysign(1, p.rope.SpacingMM)
}

// samples returns how many the sensor takes until the rope's end.
func (p *faultyPass) samples() int64 {
	stepMM := math.Abs(p.rope.SpacingMM) * (1 + p.rope.Slip)
	samples := max(1, int64(math.Round(p.travelMM()/stepMM)))
	for _, standstill := range p.rope.Standstills {
		samples += standstill.Samples
	}
	return samples
}

// parseMetres returns a number of metres in mm.
func parseMetres(text string) (float64, error) {
	metres, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(metres) || math.IsInf(metres, 0) {
		return 0, fmt.Errorf("%q is not a number of metres", text)
	}
	return 1000 * metres, nil
}
