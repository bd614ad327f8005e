//go:build linux

package main

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// What the agent logs when a reload ends.
const (
	reloaded = "reloaded"
	refused  = "the reload changed nothing"
)

type change struct {
	name  string
	apply func(*storm, *pipeline)
}

var changes = []change{
	{"a device", func(s *storm, p *pipeline) {
		i := 1 + s.random.IntN(changingDevices-1) // the first stays, since a list cannot be empty
		p.absent[i] = !p.absent[i]
	}},
	{"an interval", func(s *storm, p *pipeline) {
		others := slices.DeleteFunc([]time.Duration{200, 250, 300, 700}, func(ms time.Duration) bool { return ms*time.Millisecond == p.interval })
		p.interval = others[s.random.IntN(len(others))] * time.Millisecond
	}},
	{"a tag", func(_ *storm, p *pipeline) { p.tag = (p.tag + 1) % 5 }},
	{"an output's setting", func(s *storm, p *pipeline) { p.outputs[s.random.IntN(len(p.outputs))]++ }},
}

func (s *storm) hangUp() error { return s.agent.Process().Signal(syscall.SIGHUP) }

func (s *storm) adopt(next pipeline, since time.Time) {
	s.pipeline = next
	terms(s.evidence.Terms).change(s.intervals(next), check.Window{Earliest: since, Latest: time.Now()})
}

// reload lets the agent refuse a sound pipeline, as it must when a plugin cannot check it. Nothing may change then.
func (s *storm) reload(c change) error {
	next := s.pipeline
	since := time.Now()
	c.apply(s, &next)
	outcome, err := s.logs(func() error { return errors.Join(s.write(next), s.hangUp()) }, refused, reloaded)
	if err != nil {
		return err
	}
	if outcome == refused {
		s.note("reload refused amid other faults")
		return s.write(s.pipeline)
	}
	s.note("reload that changes " + c.name)
	s.adopt(next, since)
	return nil
}

func (s *storm) killReloadingAgent() error {
	next := s.pipeline
	since := time.Now()
	changes[s.random.IntN(len(changes))].apply(s, &next)
	if err := errors.Join(s.write(next), s.hangUp()); err != nil {
		return err
	}
	time.Sleep(s.upTo(400 * time.Millisecond))
	err := s.crash(", as it reloads", 0)
	s.adopt(next, since)
	return err
}

// killReloadedAgent comes while the last polls of the old pipeline are not yet on disk. A silent device makes sure of that.
func (s *storm) killReloadedAgent() error {
	if err := s.spoil("fault in a device", s.changing[0], plant.Silent()); err != nil {
		return err
	}
	time.Sleep(s.pipeline.interval)
	if err := s.reload(changes[s.random.IntN(len(changes))]); err != nil {
		return err
	}
	return s.crash(", just after a reload", 0)
}

// reloadMistake comes with a sound change, which must not be applied either.
func (s *storm) reloadMistake() error {
	next := s.pipeline
	next.interval = 100 * time.Millisecond
	text := s.text(next)
	mistake := [][2]string{
		{"rollcall.toml", text + "[[outputs"},
		{"rollcall.toml", strings.Replace(text, "max = 85", "mxa = 85", 1)},
		{"rollcall.toml", strings.Replace(text, `"packed"`, `"pakced"`, 1)},
		{"rollcall.toml", strings.Replace(text, "holding:0", "holding:99999", 1)},
		{"changing.csv", deviceList(slices.Concat(s.changing, s.changing[:1]))},
	}[s.random.IntN(5)]
	outcome, err := s.logs(func() error {
		return errors.Join(s.write(next), s.site.Write(mistake[0], mistake[1]), s.hangUp())
	}, refused, reloaded)
	if outcome == reloaded {
		s.problem("the agent took a pipeline with a mistake in %s", mistake[0])
	}
	s.note("reload with a mistake")
	return errors.Join(err, s.write(s.pipeline))
}

// reloadInCalm allows no refusal, and uses the command in place of the signal.
func (s *storm) reloadInCalm() error {
	s.pipeline.tag = -1
	for _, step := range []struct {
		text   string
		status int
	}{{"[[outputs", 2}, {s.text(s.pipeline), 0}} {
		if err := s.site.Write("rollcall.toml", step.text); err != nil {
			return err
		}
		if answer := s.site.Do("reload", "-c", readersPipeline); answer.Status != step.status {
			s.problem("rollcall reload exited with %d, not %d: %s", answer.Status, step.status, answer.Stderr)
		}
	}
	return nil
}
