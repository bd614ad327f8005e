// Package flaws is the flaws processor, which finds broken wires and lost
// metallic area in the signals of a wire rope.
//
// Each channel's samples are averaged into cells, which are counted from the
// run's first sample. All that follows sees only cells, so nothing depends on
// where blocks are cut.
//
// Start with Begin in this file. A cellBuilder makes the cells, and a finder
// searches them a metre at a time in its view.
// The faultFinder filters them and gathers their lobes into flaws, and the areaFinder
// averages them over windows. Rope that is plainly not live is reported at once.
// Each finder also keeps a history of its levels, from which weak and rough rope
// is found when the run ends.
//
// A break is a broken wire. A hole is rope whose samples are missing, and a cell is seen if it has a value. A
// reason says why some rope does not count as searched. These words name stretches of cells:
//
//   - A step is the cells of a view that are searched now. The rest are its margins.
//   - A piece has no long hole, and is filtered as one.
//   - A dip has a much lower signal than the rope around it. A fade is a gradual dip on undamaged rope.
//   - A part is what is left when a piece is cut at the edges of its dips.
//   - A section is a searched stretch in the history, with its levels.
//   - A lobe stands out from the background. A local fault is one or more lobes.
package flaws

import (
	"errors"
	"math"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Serve runs the program as the processor.
func Serve() {
	sdk.ServeAnalyzer[analyzer]("flaws",
		sdk.OneThread(),
		sdk.Summary("Finds broken wires and lost metallic area in a rope's signals"))
}

type analyzer struct {
	Channels       []string      `help:"the local-fault channels; by default lf, or else the first" example:"[\"lf\"]"`
	Sensitivity    *float64      `help:"divides the automatic threshold, so 2 finds flaws half as high; by default 1" example:"1" min:"0.1" max:"2"`
	Threshold      *float64      `help:"a fixed threshold in the channel's scaled units, in place of the automatic one" example:"20000"`
	StrandPeriodMM *float64      `toml:"strand_period_mm" help:"the period of the strand wave; by default it is measured" example:"35" min:"2" max:"250"`
	StrandWave     bool          `toml:"strand_wave" help:"false for a rope that shows no strand wave, such as a locked coil; a rope that stands still is then not noticed" default:"true" example:"false"`
	Calibration    string        `help:"names the sensor and its gain; after a change, signals are no longer compared with those of earlier runs" example:"\"head 2, gain 4\""`
	MergeMM        float64       `toml:"merge_mm" help:"lobes with no more quiet rope than this between them are one flaw" default:"8" example:"8" min:"0" max:"200"`
	Grades         *gradeLevels  `help:"the peaks that grade a local fault; by default 4 and 8 times the background"`
	Area           *areaSettings `help:"turns on the limits for loss of metallic area"`

	run      *sdk.Run
	report   *report
	builders []*cellBuilder
	searches []search
	reached  int64 // the sample after the last that was fed
}

// search is the search of one channel for one kind of flaw.
type search interface {
	finder
	// levels returns the history of the channel's levels.
	levels() *history
	// halt is called when the rope stops. It reports the flaws that can be decided without more rope.
	halt()
	// conclude reports the findings that depend on the whole run, and adds to the summary.
	conclude()
}

const (
	// A cell of a local-fault channel needs this share of its samples. A cell with fewer is noisier than its
	// neighbours, and would be mistaken for a flaw.
	minFaultCellShare = 0.75
	// The spacing of the samples must lie between these.
	minSpacingMM = 1e-6
	maxSpacingMM = 5
)

// Begin sets up a search for each channel that is wanted.
func (a *analyzer) Begin(run *sdk.Run) error {
	faults, area, channelErr := a.pickChannels(run.Channels)
	axisErr := checkAxis(run.Axis)
	if err := errors.Join(channelErr, axisErr); err != nil {
		return err
	}

	a.run = run
	a.report = &report{summary: a.initialSummary(run, faults)}
	a.builders = nil
	a.searches = nil
	a.reached = 0

	// The first local-fault channel gives the signature, and the ambient noise for the loss-of-area channel.
	var firstFaults *history
	for i, channel := range faults {
		g := newGrid(run, channel, targetCellMM)
		search := newFaultFinder(a, g)
		a.searches = append(a.searches, search)
		var next finder = search
		if i == 0 {
			firstFaults = search.history
			next = newSignatureRecorder(g, search, a.report)
		}
		a.builders = append(a.builders, newCellBuilder(g, minFaultCellShare, next))
	}

	if a.Area != nil {
		g := newGrid(run, area, min(targetCellMM, a.Area.binMM()))
		search := newAreaFinder(a, g, firstFaults)
		a.searches = append(a.searches, search)
		a.builders = append(a.builders, newCellBuilder(g, 0, search))
	}
	return nil
}

// Block searches the samples that it has not been given before.
func (a *analyzer) Block(b *sdk.Block) ([]sdk.Finding, error) {
	size := a.run.SampleSize()
	first := max(b.First, a.reached)
	end := b.End()
	if first >= end {
		return nil, nil
	}
	a.reached = end
	a.report.summary.Samples += end - first
	data := b.Data[int(first-b.First)*size : b.Count()*size]
	for _, builder := range a.builders {
		builder.add(first, data, b.Status == 0)
	}
	return a.report.takePending(), nil
}

// Recall takes the signal levels of the rope's earlier runs.
func (a *analyzer) Recall(baselines []sdk.Finding) {
	for _, s := range a.searches {
		s.levels().restoreBaseline(baselines)
	}
}

// Halt searches the rope that was held back.
func (a *analyzer) Halt() ([]sdk.Finding, error) {
	for _, s := range a.searches {
		s.halt()
	}
	return a.report.takePending(), nil
}

// End searches the rest of the run, and returns its last findings and its summary.
func (a *analyzer) End(end sdk.RunEnd) ([]sdk.Finding, error) {
	extent := max(end.Extent, a.reached)
	analyzed := extent
	for _, builder := range a.builders {
		builder.finish(a.reached)
	}
	for _, s := range a.searches {
		s.conclude()
		analyzed = min(analyzed, s.levels().searchedSamples)
	}
	summary := &a.report.summary
	summary.Length = float64(extent) * math.Abs(a.run.Axis.Step)
	summary.Coverage = float64(analyzed) / float64(max(extent, 1))
	summary.Interrupted = end.Interrupted
	a.report.add(summary.Finding())
	return a.report.takePending(), nil
}

func checkAxis(axis sdk.Axis) error {
	if axis.Unit != "mm" {
		return sdk.Invalid("inputs", "selects a stream whose axis is in %q; flaws needs distance in mm", axis.Unit)
	}
	if step := math.Abs(axis.Step); !(step >= minSpacingMM && step <= maxSpacingMM) {
		return sdk.Invalid("inputs", "selects a stream with samples %v mm apart; flaws needs 0.000001 to 5 mm", step)
	}
	return nil
}
