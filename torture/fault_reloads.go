//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/torture/internal/check"
)

// The agent logs one of these when a reload ends.
const (
	logReloaded = "reloaded"
	logRefused  = "the reload changed nothing"
)

// invalidTOML is a table header that is never closed.
const invalidTOML = "[[outputs"

// pipelineChange is a valid edit of the pipeline.
type pipelineChange struct {
	name  string
	apply func(*pipeline, *rand.Rand)
}

var pipelineChanges = []pipelineChange{
	{name: "a device", apply: toggleDevice},
	{name: "an interval", apply: changeInterval},
	{name: "a tag", apply: changeTag},
	{name: "an output's setting", apply: changeOutputSetting},
}

// toggleDevice adds or removes a device. The first one stays, since a list cannot be empty.
func toggleDevice(p *pipeline, random *rand.Rand) {
	i := 1 + random.IntN(changingDevices-1)
	p.absent[i] = !p.absent[i]
}

func changeInterval(p *pipeline, random *rand.Rand) {
	const ms = time.Millisecond
	intervals := []time.Duration{200 * ms, 250 * ms, 300 * ms, 700 * ms}
	others := slices.DeleteFunc(intervals, func(interval time.Duration) bool { return interval == p.interval })
	p.interval = pick(random, others)
}

func changeTag(p *pipeline, _ *rand.Rand) {
	p.tag = (p.tag + 1) % settingVariants
}

func changeOutputSetting(p *pipeline, random *rand.Rand) {
	i := random.IntN(len(p.outputEdits))
	p.outputEdits[i]++
}

// reloadFaults changes the pipeline under the agent, and records which devices were configured when.
type reloadFaults struct {
	world   *world
	agent   *agentRunner
	journal *journal
	timing  *timing
	// current is the pipeline that the agent runs.
	current pipeline
	terms   terms
}

// changed returns a copy of the current pipeline with a change.
func (f *reloadFaults) changed(change pipelineChange) pipeline {
	next := f.current
	change.apply(&next, f.timing.random)
	return next
}

// request writes a pipeline, and asks the agent to load it.
func (f *reloadFaults) request(next pipeline) error {
	if err := f.world.writePipeline(next); err != nil {
		return err
	}
	return f.agent.signalReload()
}

// recordApplied records that a pipeline took effect at some time between since and now.
func (f *reloadFaults) recordApplied(next pipeline, since time.Time) {
	f.current = next
	f.terms.change(f.world.intervals(next), check.Window{Earliest: since, Latest: time.Now()})
}

// reload applies a valid change. The agent may refuse it, as it must when a plugin
// cannot check the settings, and then nothing may change.
func (f *reloadFaults) reload(ctx context.Context, change pipelineChange) error {
	requestedAt := time.Now()
	next := f.changed(change)
	outcome, err := f.agent.awaitLog(ctx, func() error { return f.request(next) }, logRefused, logReloaded)
	if err != nil {
		return err
	}

	if outcome == logRefused {
		f.journal.addFault("reload refused amid other faults")
		return f.world.writePipeline(f.current)
	}
	f.journal.addFault("reload that changes " + change.name)
	f.recordApplied(next, requestedAt)
	return nil
}

// invalidFile is a file of the pipeline with a mistake in it.
type invalidFile struct{ name, text string }

func (f *reloadFaults) invalidFiles(p pipeline) []invalidFile {
	text := f.world.pipelineText(p)
	oneDeviceTwice := slices.Concat(f.world.changing, f.world.changing[:1])
	return []invalidFile{
		{name: pipelineFile, text: text + invalidTOML},
		{name: pipelineFile, text: strings.Replace(text, "max = 85", "mxa = 85", 1)},
		{name: pipelineFile, text: strings.Replace(text, `"packed"`, `"pakced"`, 1)},
		{name: pipelineFile, text: strings.Replace(text, "holding:0", "holding:99999", 1)},
		{name: "changing.csv", text: deviceList(oneDeviceTwice)},
	}
}

// reloadWithMistake pairs a mistake with a valid change, which must not be applied either.
func (f *reloadFaults) reloadWithMistake(ctx context.Context) error {
	next := f.current
	next.interval = 100 * time.Millisecond
	invalid := pick(f.timing.random, f.invalidFiles(next))
	if err := f.world.writePipeline(next); err != nil {
		return err
	}
	if err := f.world.site.Write(invalid.name, invalid.text); err != nil {
		return err
	}

	outcome, err := f.agent.awaitLog(ctx, f.agent.signalReload, logRefused, logReloaded)
	if err != nil {
		return err
	}
	if outcome == logReloaded {
		f.journal.addProblem("the agent took a pipeline with a mistake in %s", invalid.name)
	}
	f.journal.addFault("reload with a mistake")
	return f.world.writePipeline(f.current)
}

// reloadByCommand uses `rollcall reload` in place of the signal.
// It runs after the faults have ended, so the agent may not refuse a valid pipeline.
func (f *reloadFaults) reloadByCommand() error {
	const statusOK, statusInvalid = 0, 2
	if err := f.expectReloadStatus(invalidTOML, statusInvalid); err != nil {
		return err
	}
	f.current.tag = -1
	return f.expectReloadStatus(f.world.pipelineText(f.current), statusOK)
}

func (f *reloadFaults) expectReloadStatus(text string, want int) error {
	if err := f.world.site.Write(pipelineFile, text); err != nil {
		return err
	}
	answer := f.world.site.Do("reload", "-c", readerPipelineFile)
	if answer.Status != want {
		f.journal.addProblem("rollcall reload exited with %d, not %d: %s", answer.Status, want, answer.Stderr)
	}
	return nil
}
