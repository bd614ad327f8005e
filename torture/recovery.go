//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// maxHealthyBacklog is how far behind an output may be and still count as recovered.
const maxHealthyBacklog = 1000

// endFaults waits until no fault is in effect any more.
func (s *storm) endFaults(ctx context.Context) {
	s.timing.lasting.Wait()
	for _, db := range s.world.databases {
		waitUntil(ctx, 10*time.Second, 50*time.Millisecond, func() bool { return db.proxy.answersToLose.Load() <= 0 })
		db.proxy.loseAnswers(0)
		s.journal.setCount("lost acknowledgement of "+db.name, int(db.proxy.answersLost.Load()))
	}
}

// recoverAndStop lets the agent recover without a restart from the faults, which ended at calm, and then stops it.
func (s *storm) recoverAndStop(ctx context.Context, calm time.Time) error {
	s.awaitRecovery(ctx, calm)
	if err := s.reloadFaults.reloadByCommand(); err != nil {
		return err
	}
	s.awaitRechecks(ctx, calm)
	if err := s.checkCanContinue(ctx); err != nil {
		return err
	}
	s.checkPluginCount(ctx)

	if err := s.agent.stop(); err != nil {
		return err
	}
	s.reloadFaults.terms.change(nil, check.Window{Earliest: calm, Latest: time.Now()})
	s.agent.checkNoOrphans(ctx)
	return s.checkStoppedCleanly()
}

func (s *storm) awaitRecovery(ctx context.Context, calm time.Time) {
	var symptom string
	recovered := waitUntil(ctx, waitTimeout, 250*time.Millisecond, func() bool {
		symptom = findSymptom(s.world.site, calm)
		return symptom == "" || s.agent.checkRunning() != nil
	})
	if !recovered {
		s.journal.addProblem("the agent did not recover: %s", symptom)
	}
}

// findSymptom describes something that has not yet recovered. It returns "" if everything has.
func findSymptom(site rig.Site, calm time.Time) string {
	status, err := site.Status()
	if err != nil || !status.Running {
		return fmt.Sprint("it gives no status: ", err)
	}
	for _, plugin := range status.Plugins {
		if !plugin.Running {
			return "the plugin " + plugin.Type + " is down"
		}
	}
	for _, device := range status.Devices {
		if !device.LastSlot.After(calm) {
			return device.Device + " is not polled"
		}
	}
	for _, output := range status.Outputs {
		if output.Failure != "" || output.Backlog > maxHealthyBacklog {
			return fmt.Sprintf("the output %s has a backlog of %d: %s", output.Name, output.Backlog, output.Failure)
		}
	}
	return ""
}

// awaitRechecks gives the agent time to check the values that missed a processor.
// The package check reports any that are left.
func (s *storm) awaitRechecks(ctx context.Context, calm time.Time) {
	to := calm.Add(time.Second).Format(time.RFC3339)
	needsRecheck := func(line rig.Line) bool { return line.Slot.Before(calm) && check.IsUnchecked(line) }
	waitUntil(ctx, waitTimeout/2, time.Second, func() bool {
		lines, err := queryStore(s.world.site, "--to", to)
		return err == nil && !slices.ContainsFunc(lines, needsRecheck)
	})
}

func (s *storm) checkPluginCount(ctx context.Context) {
	bin := s.world.site.Bin
	running := len(pluginsFrom(bin))
	ok := waitUntil(ctx, waitTimeout/2, 50*time.Millisecond, func() bool { return len(pluginsFrom(bin)) == len(plugins) })
	if !ok {
		s.journal.addProblem("%d plugins run, and the pipeline has %d", running, len(plugins))
	}
}

// checkStoppedCleanly requires that everything was delivered, and that no program logged a crash or a race.
func (s *storm) checkStoppedCleanly() error {
	status, err := s.world.site.Status()
	if err != nil {
		return err
	}
	for _, output := range status.Outputs {
		if output.Backlog > 0 || output.DeadLetters > 0 {
			s.journal.addProblem("after the stop, the output %s has a backlog of %d and %d dead letters",
				output.Name, output.Backlog, output.DeadLetters)
		}
	}

	log := s.world.site.Log()
	for _, text := range []string{"DATA RACE", "panic:", "fatal error:"} {
		if strings.Contains(log, text) {
			s.journal.addProblem("the log has %q", text)
		}
	}
	return nil
}
