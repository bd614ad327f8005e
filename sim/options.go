package sim

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

const usage = `rollcall-sim runs a simulated plant on 127.0.0.1: Modbus devices, and a rope sensor.

Usage:
  rollcall-sim [flags]

Flags:
%s
A fault is DEVICES=FAULT [for TIME] [every TIME] [after TIME].
  DEVICES  names, globs and ranges, with commas: th-007,em-*,th-010..th-020
  FAULT    refuse, silent, delay:400ms,600ms, exception:4, marker, spike, out-of-range
    in answers      wrong-unit, wrong-id, wrong-function, short, cut, noise, trickle,
                    doubled, keep-alive, length:N, busy:N, hole:ADDRESS, limit:N
    of an address   rtu, only-unit:N, wake:TIME, gap:TIME, idle-close:TIME,
                    idle-reset:TIME, one-connection:TIME, reboot

A rope's faults are NAME=VALUE, with commas: drop=0.01,halt=10s@12,dead=lf@20..
  chances for each frame  drop, damage, repeat, reorder, garbage
  halts                   halt=TIME@METRES (silent), standstill=TIME@METRES (sending)
  to the end              damage-from=METRES, die=METRES
  of channel lf or lma    dead=lf, stuck=lf, saturated=lf, weak=lf:GAIN, lifted=lf:GAIN,
                          each on the whole rope, or with @FROM..TO in metres
  of the pass             reversed, offset=METRES, slip=SHARE
  others                  status=BYTE, first-index=N, restart=SAMPLE, deaf=COMMANDS

Example:
  rollcall-sim --devices 200 --dir plant --fault 'th-007=silent for 20s every 60s'
  rollcall run -c plant/rollcall.toml
`

type options struct {
	plant       plant.Config
	maxRequests int
	faults      []string
	rules       []plant.Rule // one for each of faults
	dir         string
	factoryDir  string
	history     string // the table that reads the transmitters' logs, if they keep any
	rope        ropeOptions

	demo          bool
	exitWithStdin bool
	verbose       bool
}

// parse reads and checks the command line. With --help it prints the usage, and returns [pflag.ErrHelp].
func parse(args []string, help io.Writer) (*options, error) {
	o := &options{}
	flags := pflag.NewFlagSet("rollcall-sim", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	flags.Usage = func() { fmt.Fprintf(help, usage, flags.FlagUsages()) }
	o.addFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}

	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; a fault with a schedule needs quotes around it", flags.Arg(0))
	case o.plant.Units < 1:
		return nil, errors.New("--units must be at least 1")
	case o.maxRequests < 0:
		return nil, errors.New("--max-requests cannot be negative")
	}
	if err := o.applyPreset(flags); err != nil {
		return nil, err
	}
	if err := o.rope.resolve(flags, o.plant.Seed, o.demo); err != nil {
		return nil, err
	}
	if err := o.checkPlant(); err != nil {
		return nil, err
	}

	for _, text := range o.faults {
		rule, err := plant.ParseRule(text)
		if err != nil {
			return nil, fmt.Errorf("--fault %q: %w", text, err)
		}
		o.rules = append(o.rules, rule)
	}
	return o, nil
}

func (o *options) addFlags(f *pflag.FlagSet) {
	f.IntVar(&o.plant.Transmitters, "devices", 10, "how many transmitters, named from th-001")
	f.IntVar(&o.plant.Meters, "meters", 0, "how many energy meters besides, named from em-001")
	f.IntVar(&o.plant.Port, "port", 5020, "the first of consecutive ports; 0 for free ones")
	f.IntVar(&o.plant.Units, "units", 1, "how many devices share an address, as unit ids from 1")
	f.BoolVar(&o.plant.RTU, "rtu", false, "speak RTU over TCP, as a transparent gateway does")
	f.Uint64Var(&o.plant.Seed, "seed", 1, "chooses the signals")
	f.DurationVar(&o.plant.Delay, "delay", 0, "how long each device takes to answer, such as 200ms")
	f.IntVar(&o.maxRequests, "max-requests", 0, "a weak network: requests beyond this many at once are lost")
	f.StringArrayVar(&o.faults, "fault", nil, "a `fault`, as below; may be repeated")
	o.rope.addFlags(f)
	f.StringVar(&o.dir, "dir", "", "write a pipeline for this plant, and its device lists, in this `folder`")
	f.BoolVar(&o.demo, "demo", false, "a small plant on free ports, with recurring faults and a rope")
	f.StringVar(&o.factoryDir, "factory", "", "serve the factory of conf/factory, and write its past in this `folder`")
	f.BoolVar(&o.exitWithStdin, "exit-with-stdin", false, "stop when standard input closes")
	f.BoolVarP(&o.verbose, "verbose", "v", false, "log each fault as it goes on and off, and the rope's planted flaws")
}

// applyPreset sets up the plant of --factory or --demo, if one of them is given.
func (o *options) applyPreset(flags *pflag.FlagSet) error {
	hasCounts := flags.Changed("devices") || flags.Changed("meters") || flags.Changed("units")
	switch {
	case flags.Changed("factory"):
		if o.factoryDir == "" || hasCounts || flags.Changed("demo") || flags.Changed("dir") {
			return errors.New("--factory takes a folder and has its own plant, so it takes no --devices, --meters, --units, --demo or --dir")
		}
		o.plant.Factory = true
		o.plant.Transmitters = 0
		o.plant.Units = len(plant.FactoryDevices())
	case o.demo:
		if hasCounts {
			return errors.New("--demo has its own plant, so it takes no --devices, --meters or --units")
		}
		o.useDemo(flags.Changed("port"))
	}
	return nil
}

// checkPlant checks the flags for the Modbus devices.
func (o *options) checkPlant() error {
	if o.ropeAlone() {
		if len(o.faults) > 0 {
			return errors.New("--fault is for Modbus devices, and there are none; a rope takes --rope-faults")
		}
		return nil
	}
	if err := o.plant.Validate(); err != nil {
		return err
	}
	severalPorts := o.plant.Transmitters+o.plant.Meters > o.plant.Units
	if o.plant.Port == 0 && o.dir == "" && severalPorts {
		return errors.New("on free ports the devices can be found only through their lists; give --dir")
	}
	return nil
}

// ropeAlone reports whether there is a rope sensor and no Modbus device.
func (o *options) ropeAlone() bool {
	return o.rope.metres > 0 && o.plant.Transmitters == 0 && o.plant.Meters == 0 && !o.plant.Factory
}

func (o *options) useDemo(keepPort bool) {
	o.plant.Transmitters = 24
	o.plant.Meters = 4
	if !keepPort {
		o.plant.Port = 0
	}
	// Each fault starts late enough for the rate check to have a baseline, and the spike is too short for that check to
	// accept it as the new normal value.
	o.faults = append([]string{
		"th-003=silent for 4s every 45s after 1s",
		"em-002=refuse for 25s every 3m after 1s",
		"th-012=marker for 5s every 70s after 5s",
		"th-016=spike for 2s every 40s after 5s",
		"th-021=out-of-range for 4s every 55s after 7s",
	}, o.faults...)
}
