// Package sim is the rollcall-sim command. The devices are in sim/plant.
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

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	o, err := parse(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err != nil {
		err = usageError{err}
	} else {
		err = serve(ctx, o, stdin, stdout, stderr)
	}
	if err == nil {
		return 0
	}
	fmt.Fprintln(stderr, "rollcall-sim:", err)
	if errors.As(err, &usageError{}) {
		fmt.Fprintln(stderr, "See rollcall-sim --help.")
		return 2
	}
	return 1
}

func serve(ctx context.Context, o *options, stdin io.Reader, stdout, stderr io.Writer) error {
	level := slog.LevelInfo
	if o.verbose {
		level = slog.LevelDebug
	}
	o.plant.Log = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	var ready []string
	var devices []*plant.Device
	if !o.ropeAlone() {
		p, err := plant.Start(o.plant)
		if err != nil {
			return err
		}
		defer p.Close()
		p.LimitRequests(o.maxRequests)
		for i, rule := range o.rules {
			if err := p.Follow(rule); err != nil {
				return usageError{fmt.Errorf("--fault %q: %w", o.faults[i], err)}
			}
		}
		devices = p.Devices()
		if o.demo {
			o.history = keepLogs(devices)
		}
		ready = append(ready, describe(devices))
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
	if o.factoryDir != "" {
		since, err := writeFactoryPast(o.factoryDir, time.Now())
		if err != nil {
			return err
		}
		ready = append(ready, "their past since "+since.Format(time.DateOnly)+" in "+filepath.Join(o.factoryDir, "past-*.csv"))
	}
	if o.dir != "" {
		pipeline, err := writePipeline(o, devices)
		if err != nil {
			return err
		}
		ready = append(ready, "pipeline in "+pipeline)
	}
	fmt.Fprintln(stdout, "ready:", strings.Join(ready, "; "))

	closed := make(chan struct{})
	if o.exitWithStdin {
		// A read of standard input cannot be interrupted, so after a signal
		// this goroutine ends with the process.
		go func() {
			_, _ = io.Copy(io.Discard, stdin)
			close(closed)
		}()
	}
	select {
	case <-ctx.Done():
	case <-closed:
	}
	return nil
}

func describe(devices []*plant.Device) string {
	at := func(d *plant.Device) string {
		if d.Unit > 1 {
			return fmt.Sprintf("%s at %s unit %d", d.Name, d.Address, d.Unit)
		}
		return d.Name + " at " + d.Address
	}
	if len(devices) == 1 {
		return at(devices[0])
	}
	return fmt.Sprintf("%d devices, from %s to %s", len(devices), at(devices[0]), at(devices[len(devices)-1]))
}
