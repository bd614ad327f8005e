//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// query gives the pipeline of a reader, since the agent's is at times wrong on purpose.
func (s *storm) query(args ...string) ([]rig.Line, error) {
	answer := s.site.Do(append([]string{"query", "-c", readersPipeline, "--json", "--outages"}, args...)...)
	if answer.Status != 0 {
		return nil, fmt.Errorf("rollcall query exited with %d: %s", answer.Status, answer.Stderr)
	}
	return rig.Lines(answer.Stdout)
}

const readersPipeline = "reader.toml"

// watch returns the newest records of the store, as it showed them from time to time.
func (s *storm) watch(ctx context.Context) (seen []rig.Line) {
	type identity struct {
		kind, device string
		slot, from   time.Time
		revision     int
	}
	for known := map[identity]bool{}; ctx.Err() == nil; time.Sleep(500 * time.Millisecond) {
		lines, err := s.query("--from", "-3s")
		if err != nil {
			s.problem("during the storm: %v", err)
		}
		for _, l := range lines {
			if id := (identity{l.Kind, l.Device, l.Slot, l.From, l.Revision}); !known[id] {
				known[id] = true
				seen = append(seen, l)
			}
		}
	}
	return seen
}

// settle ends the faults, lets the same agent recover, and stops it.
func (s *storm) settle() error {
	s.lasting.Wait()
	for _, db := range s.databases {
		s.until(10*time.Second, 50*time.Millisecond, func() bool { return db.proxy.owed.Load() <= 0 })
		db.proxy.loseAnswers(0)
		s.counts["lost acknowledgement of "+db.name] = int(db.proxy.lost.Load())
	}
	calm := time.Now()
	s.evidence.Calm = calm
	var why string
	if !s.until(patience, 250*time.Millisecond, func() bool {
		why = s.unwell(calm)
		return why == "" || s.running() != nil
	}) {
		s.problem("the agent did not recover: %s", why)
	}
	if err := s.reloadInCalm(); err != nil {
		return err
	}
	// What is left then is for the check to report.
	s.until(patience/2, time.Second, func() bool {
		lines, err := s.query("--to", calm.Add(time.Second).Format(time.RFC3339))
		return err == nil && !slices.ContainsFunc(lines, func(l rig.Line) bool { return l.Slot.Before(calm) && check.IsUnchecked(l) })
	})
	if err := errors.Join(s.ctx.Err(), s.running()); err != nil {
		return err
	}
	if n := len(pluginsFrom(s.site.Bin)); !s.until(patience/2, 50*time.Millisecond, func() bool { return len(pluginsFrom(s.site.Bin)) == len(plugins) }) {
		s.problem("%d plugins run, and the pipeline has %d", n, len(plugins))
	}
	if err := s.agent.Stop(); err != nil {
		return err
	}
	terms(s.evidence.Terms).change(nil, check.Window{Earliest: calm, Latest: time.Now()})
	s.noOrphans()
	status, err := s.site.Status()
	for _, o := range status.Outputs {
		if o.Backlog > 0 || o.DeadLetters > 0 {
			s.problem("after the stop, the output %s has a backlog of %d and %d dead letters", o.Name, o.Backlog, o.DeadLetters)
		}
	}
	for _, sign := range []string{"DATA RACE", "panic:", "fatal error:"} {
		if strings.Contains(s.site.Log(), sign) {
			s.problem("the log has %q", sign)
		}
	}
	return err
}

// unwell returns what has not yet recovered, or "".
func (s *storm) unwell(calm time.Time) string {
	status, err := s.site.Status()
	if err != nil || !status.Running {
		return fmt.Sprint("it gives no status: ", err)
	}
	for _, p := range status.Plugins {
		if !p.Running {
			return "the plugin " + p.Type + " is down"
		}
	}
	for _, d := range status.Devices {
		if !d.LastSlot.After(calm) {
			return d.Device + " is not polled"
		}
	}
	for _, o := range status.Outputs {
		if o.Failure != "" || o.Backlog > 1000 {
			return fmt.Sprintf("the output %s has a backlog of %d: %s", o.Name, o.Backlog, o.Failure)
		}
	}
	return ""
}

func (s *storm) gather() error {
	e := &s.evidence
	e.Truth, e.Rope = s.truth, func(first int64, dst []int16) { s.rope.Fill(0, first, dst) }
	var errs [6]error
	e.Store, errs[0] = s.query()
	e.Runs, errs[1] = s.site.Runs()
	e.File, errs[2] = os.ReadFile(filepath.Join(s.site.Dir, "out.jsonl"))
	e.Influx, errs[3] = readInflux(s.influx)
	db := s.mongo.Client().Database("plant")
	e.Mongo, errs[4] = readMongo(s.ctx, db)
	e.Blocks, errs[5] = find[check.Block](s.ctx, db, "blocks")
	return errors.Join(errs[:]...)
}
