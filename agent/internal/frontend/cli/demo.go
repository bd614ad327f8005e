package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/inspection"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/internal/heap"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func (s *session) demoCommand() *cobra.Command {
	var dir string
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a simulated plant through the real pipeline, with no set-up",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			heap.Pace()
			ctx, stop := untilSignal()
			defer stop()
			if length > 0 {
				time.AfterFunc(length, stop)
			}
			if dir == "" {
				dir, err = os.MkdirTemp("", "rollcall-demo-")
				if err != nil {
					return err
				}
				defer os.RemoveAll(dir)
			}
			return s.demo(ctx, dir)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", "", "keep the pipeline and its data in this `FOLDER`, not in a temporary one")
	cmd.Flags().DurationVar(&length, "for", 0, "stop after this long, such as 30s")
	return cmd
}

func (s *session) demo(ctx context.Context, dir string) error {
	stopPlant, err := s.startPlant(dir)
	if err != nil {
		return err
	}
	defer stopPlant()
	s.configPath = filepath.Join(dir, "rollcall.toml")
	s.log = slog.New(slog.NewTextHandler(s.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	e, err := s.load()
	if err != nil {
		return err
	}
	defer e.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan error, 1)
	go func() {
		defer stop()
		result <- serve(ctx, e, nil)
	}()
	began := time.Now()
	if err := s.introduce(ctx, e, dir); err != nil && ctx.Err() == nil {
		stop()
		return errors.Join(err, <-result)
	}
	roll := rollView{session: s, agent: e.Pipeline.Config.Agent, next: began, qualities: map[string]sdk.Quality{}}
	for ticks := time.Tick(time.Second); ; {
		select {
		case err := <-result:
			return errors.Join(err, roll.show(time.Now()))
		case now := <-ticks:
			// A slot is whole once its last timeout has run out and been stored.
			if err := roll.show(now.Add(-1200 * time.Millisecond)); err != nil {
				s.log.Error("reading the store", "error", err)
			}
		}
	}
}

// introduce says where the console is once the agent answers, and imports the past that the simulator has made up.
func (s *session) introduce(ctx context.Context, e *engine.Engine, dir string) error {
	agent := service.Running{DataDir: e.Pipeline.Config.Agent.DataDir}
	status, err := service.LiveStatus.Call(ctx, agent, struct{}{}, nil)
	for errors.Is(err, api.ErrNotRunning) && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
		status, err = service.LiveStatus.Call(ctx, agent, struct{}{}, nil)
	}
	if err != nil {
		return err
	}
	link, err := signInLink(status.Vitals)
	if err != nil {
		return err
	}
	fmt.Fprintf(s.stdout, "Polling %d simulated devices, some of which misbehave, and inspecting a hoist rope.\n\n  Open %s\n\nCtrl-C stops. In another terminal, try:\n"+
		"  %[3]s status -c %[4]s\n  %[3]s query -c %[4]s --from -10s --device th-001\n  %[3]s gaps -c %[4]s\n  %[3]s stream show -c %[4]s\n  tail -f %[5]s\n\n",
		len(e.Pipeline.Devices), link, os.Args[0], s.configPath, filepath.Join(dir, "out.jsonl"))
	for _, in := range e.Pipeline.Config.Inputs {
		name := "history-" + in.Name + ".csv"
		table, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			_, err = service.Import(ctx, agent, tableimport.Request{Input: in.Name, Name: name, Data: table}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startPlant runs the simulator as a program of its own, because the agent
// links no device protocol. It ends when its standard input closes.
func (s *session) startPlant(dir string) (stop func(), err error) {
	path, err := host.New(config.Plugins{}, s.log).Find("rollcall-sim")
	if err != nil {
		return nil, err
	}
	sim := exec.Command(path, "--demo", "--dir", dir, "--exit-with-stdin")
	sim.Stderr = s.stderr
	lifeline, err := sim.StdinPipe()
	if err != nil {
		return nil, err
	}
	said, err := sim.StdoutPipe()
	if err == nil {
		err = sim.Start()
	}
	if err != nil {
		return nil, err
	}
	stop = func() {
		lifeline.Close()
		_ = sim.Wait() // it has said on stderr whatever went wrong
	}
	if !bufio.NewScanner(said).Scan() {
		stop()
		return nil, errors.New("the simulator did not start")
	}
	return stop, nil
}

// rollView prints each slot from the store: how many devices were Good, and
// those whose quality changed. It prints the rope's flaws as they are found.
type rollView struct {
	*session
	agent     config.Agent
	next      time.Time
	qualities map[string]sdk.Quality
	events    store.Position
}

func (v *rollView) show(until time.Time) error {
	reader, err := store.OpenReader(v.agent.DataDir)
	if err != nil || !v.next.Before(until) {
		return err
	}
	defer reader.Close()
	var slot []*sdk.Reading
	err = reader.Readings.Query(store.Query{
		From:   v.next,
		To:     until,
		Source: func(*sdk.Source) bool { return true },
	}, func(record sdk.Record) error {
		if r, ok := record.(*sdk.Reading); ok {
			if len(slot) > 0 && !slot[0].Slot.Equal(r.Slot) {
				v.print(slot)
				slot = nil
			}
			slot = append(slot, r)
		}
		return nil
	})
	v.next = until
	if len(slot) > 0 {
		v.print(slot)
	}
	_, events, failure := reader.Next(store.Events, v.events)
	for _, record := range events {
		if line := inspection.Headline(record.(*sdk.Event)); line != "" {
			fmt.Fprintf(v.stdout, "          %s\n", line)
		}
	}
	v.events = v.events.Add(len(events))
	return errors.Join(err, failure)
}

func (v *rollView) print(slot []*sdk.Reading) {
	good := 0
	changes := ""
	for _, r := range slot {
		q := r.Quality()
		name := r.Source.Device
		if q == sdk.Good {
			good++
		}
		if q != cmp.Or(v.qualities[name], sdk.Good) {
			changes += fmt.Sprintf("          %s is %v: %s\n", name, q, describe(r))
		}
		v.qualities[name] = q
	}
	fmt.Fprintf(v.stdout, "%s  %d readings, %d Good\n%s", slot[0].Slot.In(v.agent.Timezone).Format(time.TimeOnly), len(slot), good, changes)
}
