package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

const summaryInterval = 15 * time.Minute

// A stage is too slow once records have waited this long for it.
const (
	maxCommitDelay  = 3 * time.Second
	maxOutputDelay  = 10 * time.Second
	maxSummaryDelay = 2 * summaryInterval // one to wait for their pass, and one for the pass
)

// Stage is a part of the way from a device to the outputs.
type Stage string

// The stages.
const (
	StageInput     Stage = "input"
	StageProcessor Stage = "processor"
	StageStore     Stage = "store"
	StageOutput    Stage = "output"
	StageSummaries Stage = "summaries"
)

// SlowStage is a stage that cannot keep up.
type SlowStage struct {
	Stage Stage
	// Name is that of an input or an output in the pipeline, and the type of a processor. Plugin is the type of each.
	Name, Plugin string
	Reason       string
}

// SlowStages returns the stages that cannot keep up now, in the order in which a reading passes them. It is given the
// poller's status, which may be empty, and waits for no stage.
func (a *Agent) SlowStages(polling poll.Status) []SlowStage {
	slow := slices.Concat(a.slowInputs(polling), a.Devices.intake.slowStages())
	isStore := func(s SlowStage) bool { return s.Stage == StageStore }
	if waited := a.collector.Waited(); waited > maxCommitDelay && !slices.ContainsFunc(slow, isStore) {
		reason := fmt.Sprintf("samples have waited %v to be stored", waited.Round(time.Second))
		slow = append(slow, SlowStage{Stage: StageStore, Reason: reason})
	}
	slow = append(slow, a.slowOutputs()...)
	a.noteSummaries()
	if delay := a.summaryLag.Growing(); delay > maxSummaryDelay {
		slow = append(slow, SlowStage{Stage: StageSummaries, Reason: fallingBehind(delay)})
	}
	return slow
}

// watchSummaries keeps summaryLag up to date until ctx ends, so that the first status already has it.
func (a *Agent) watchSummaries(ctx context.Context) {
	a.noteSummaries()
	for sleep(ctx, summaryInterval) {
		a.noteSummaries()
	}
}

func (a *Agent) noteSummaries() {
	a.summaryLag.Working(store.Positions{store.Readings: a.Summaries.Position()})
}

func (a *Agent) slowInputs(polling poll.Status) []SlowStage {
	var slow []SlowStage
	for _, in := range a.Pipeline().Config.Inputs {
		stage := SlowStage{Stage: StageInput, Name: in.Name, Plugin: in.Type}
		switch polling.SlowInputs[in.Name] {
		case poll.AnswersLate:
			stage.Reason = "the plugin leaves polls unanswered past their timeout"
		case poll.MissesSlots:
			stage.Reason = "devices that answer miss slots, " +
				"since the plugin, their links or the concurrency do not allow so many polls"
		default:
			continue
		}
		slow = append(slow, stage)
	}
	return slow
}

// slowStages returns the processors that do not answer in time, and the stage that holds up the queue.
func (in *intake) slowStages() []SlowStage {
	var slow []SlowStage
	late := in.chain.Late()
	for _, name := range late {
		reason := "it does not answer in time, so values are stored unchecked and checked later"
		slow = append(slow, SlowStage{Stage: StageProcessor, Name: name, Plugin: name, Reason: reason})
	}

	waited := in.queue.Waited()
	if waited <= maxCommitDelay {
		return slow
	}
	cause := SlowStage{
		Stage:  in.slowerStage(),
		Reason: fmt.Sprintf("readings have waited %v to be stored", waited.Round(time.Second)),
	}
	if in.queue.IsFull() {
		cause.Reason += ", and polling is held up"
	}
	if cause.Stage == StageProcessor {
		cause.Name, _ = in.chain.Slowest()
		cause.Plugin = cause.Name
		slow = slices.DeleteFunc(slow, func(s SlowStage) bool { return s.Name == cause.Name })
	}
	return append(slow, cause)
}

func (a *Agent) slowOutputs() []SlowStage {
	var slow []SlowStage
	deliveries := a.Outputs.Deliveries()
	for _, output := range a.Pipeline().Outputs {
		settings := output.Config
		delivery := deliveries[settings.Name]
		if delivery == nil {
			continue // A reload is replacing it.
		}
		if delay := delivery.GrowingDelay(); delay > maxOutputDelay {
			reason := fallingBehind(delay)
			slow = append(slow, SlowStage{Stage: StageOutput, Name: settings.Name, Plugin: settings.Type, Reason: reason})
		}
	}
	return slow
}

func fallingBehind(delay time.Duration) string {
	return fmt.Sprintf("records have waited at least %v for it, and their number grows", delay.Round(time.Second))
}
