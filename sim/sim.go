// Package sim is the rollcall-sim command. The devices are in sim/plant.
//
// Start with serve in sim.go. options.go reads the flags, and pipeline.go writes
// a pipeline that collects the simulated plant.
package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// Main runs the command and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// usageError is a mistake in the call.
type usageError struct{ error }

const (
	exitFailure = 1
	exitUsage   = 2
)

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	o, err := parse(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err != nil {
		return reportError(stderr, usageError{err})
	}
	if err := serve(ctx, o, stdin, stdout, stderr); err != nil {
		return reportError(stderr, err)
	}
	return 0
}

// reportError prints an error, and returns the exit status for it.
func reportError(stderr io.Writer, err error) int {
	fmt.Fprintln(stderr, "rollcall-sim:", err)
	if errors.As(err, &usageError{}) {
		fmt.Fprintln(stderr, "See rollcall-sim --help.")
		return exitUsage
	}
	return exitFailure
}

// serve starts the devices and the rope sensor, writes the files that were asked
// for, prints that it is ready, and runs until it is stopped.
func serve(ctx context.Context, o *options, stdin io.Reader, stdout, stderr io.Writer) error {
	o.plant.Log = newLogger(stderr, o.verbose)
	var ready []string
	var devices []*plant.Device
	if !o.ropeAlone() {
		p, err := startPlant(o)
		if err != nil {
			return err
		}
		defer p.Close()
		devices = p.Devices()
		ready = append(ready, describeDevices(devices))
	}

	if o.rope.metres > 0 {
		sensor, err := o.rope.start()
		if err != nil {
			return err
		}
		defer func() {
			sensor.Close()
			if !o.demo {
				fmt.Fprintf(stderr, "rope sensor: %+v\n", sensor.Counts())
			}
		}()
		o.rope.logPlanted(o.plant.Log)
		ready = append(ready, fmt.Sprintf("a rope sensor at %s that sends to %s", o.rope.address, o.rope.config.To))
	}

	written, err := writeFiles(o, devices)
	if err != nil {
		return err
	}
	ready = append(ready, written...)
	fmt.Fprintln(stdout, "ready:", strings.Join(ready, "; "))

	var stdinClosed <-chan struct{}
	if o.exitWithStdin {
		stdinClosed = watchForEOF(stdin)
	}
	select {
	case <-ctx.Done():
	case <-stdinClosed:
	}
	return nil
}

func newLogger(w io.Writer, verbose bool) *slog.Logger {
	level := slog.LevelInfo
	if verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

// startPlant starts the Modbus devices, with their faults and the demo's logs.
func startPlant(o *options) (*plant.Plant, error) {
	p, err := plant.Start(o.plant)
	if err != nil {
		return nil, err
	}
	p.LimitRequests(o.maxRequests)
	for i, rule := range o.rules {
		if err := p.Follow(rule); err != nil {
			p.Close()
			return nil, usageError{fmt.Errorf("--fault %q: %w", o.faults[i], err)}
		}
	}
	if o.demo {
		o.history = keepLogs(p.Devices())
	}
	return p, nil
}

// writeFiles writes the factory's past and the pipeline, if they are asked for, and says where they are.
func writeFiles(o *options, devices []*plant.Device) ([]string, error) {
	var written []string
	if o.factoryDir != "" {
		since, err := writeFactoryPast(o.factoryDir, time.Now())
		if err != nil {
			return nil, err
		}
		pattern := filepath.Join(o.factoryDir, "past-*.csv")
		written = append(written, "their past since "+since.Format(time.DateOnly)+" in "+pattern)
	}
	if o.dir != "" {
		path, err := writePipeline(o, devices)
		if err != nil {
			return nil, err
		}
		written = append(written, "pipeline in "+path)
	}
	return written, nil
}

// watchForEOF returns a channel that is closed when r ends. A read of standard
// input cannot be interrupted, so after a signal the goroutine ends with the process.
func watchForEOF(r io.Reader) <-chan struct{} {
	closed := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, r)
		close(closed)
	}()
	return closed
}

func describeDevices(devices []*plant.Device) string {
	first := describeDevice(devices[0])
	if len(devices) == 1 {
		return first
	}
	last := describeDevice(devices[len(devices)-1])
	return fmt.Sprintf("%d devices, from %s to %s", len(devices), first, last)
}

func describeDevice(d *plant.Device) string {
	if d.Unit > 1 {
		return fmt.Sprintf("%s at %s unit %d", d.Name, d.Address, d.Unit)
	}
	return d.Name + " at " + d.Address
}
