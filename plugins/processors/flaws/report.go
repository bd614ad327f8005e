package flaws

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type grade int

const (
	minor grade = iota
	moderate
	severe
)

var gradeNames = []string{minor: "minor", moderate: "moderate", severe: "severe"}

func gradeNamed(name string) grade { return grade(slices.Index(gradeNames, name)) }

const (
	localFault = "local_fault"
	lossOfArea = "loss_of_area"
	worstCount = 5
)

type flaw struct {
	kind, channel    string
	sample           int64
	widthMM, peak    float64
	grade            grade
	clipped, partial bool
}

// worse orders flaws, the worst first. Peaks of the two kinds cannot be
// compared, so within a grade a broken limit on loss of area comes first.
func worse(a, b flaw) int {
	return cmp.Or(cmp.Compare(b.grade, a.grade), cmp.Compare(b.kind, a.kind), cmp.Compare(b.peak, a.peak),
		cmp.Compare(a.sample, b.sample), cmp.Compare(a.channel, b.channel))
}

// report turns what is found in a run into findings.
type report struct {
	run     *sdk.Run
	scope   map[string]sdk.Value
	pending []sdk.Finding
	flaws   int64
	worst   []flaw
}

func (r *report) take() []sdk.Finding {
	found := r.pending
	r.pending = nil
	return found
}

func (r *report) flaw(f flaw, fields map[string]sdk.Value) {
	fields["flaw_kind"] = sdk.StringValue(f.kind)
	fields["peak"] = sdk.FloatValue(f.peak)
	fields["grade"] = sdk.StringValue(gradeNames[f.grade])
	fields["clipped"] = sdk.BoolValue(f.clipped)
	fields["partial"] = sdk.BoolValue(f.partial)
	r.place("flaw", f.channel, f.sample, f.widthMM, fields)
	r.flaws++
	r.worst = append(r.worst, f)
	slices.SortFunc(r.worst, worse)
	r.worst = r.worst[:min(len(r.worst), worstCount)]
}

func (r *report) rough(channel string, sample int64, widthMM, background, usual float64) {
	r.place("rough", channel, sample, widthMM, map[string]sdk.Value{
		"background":       sdk.FloatValue(rounded(background)),
		"usual_background": sdk.FloatValue(rounded(usual)),
	})
}

// place adds a finding about a stretch. Those of one type on one channel never
// overlap, so the middle sample tells them apart.
func (r *report) place(typ, channel string, sample int64, widthMM float64, fields map[string]sdk.Value) {
	fields["channel"] = sdk.StringValue(channel)
	fields["sample"] = sdk.IntValue(sample)
	fields["position_mm"] = sdk.FloatValue(r.run.Axis.Position(sample))
	fields["width_mm"] = millimetres(widthMM)
	r.pending = append(r.pending, sdk.Finding{Type: typ, Key: fmt.Sprintf("%s-%d", channel, sample), Fields: fields})
}

func (r *report) summary(extent, analyzed int64, interrupted bool, levels levelSummary) {
	fields := map[string]sdk.Value{
		"length_mm":       millimetres(float64(extent) * math.Abs(r.run.Axis.Step)),
		"coverage":        sdk.FloatValue(float64(analyzed) / float64(max(extent, 1))),
		"flaws":           sdk.IntValue(r.flaws),
		"interrupted":     sdk.BoolValue(interrupted),
		"loss_detectable": sdk.BoolValue(!r.run.LossUndetectable),
		"rough_mm":        millimetres(levels.roughMM),
		"flat_mm":         millimetres(levels.flatMM),
	}
	maps.Copy(fields, r.scope)
	if levels.high > 0 {
		fields["threshold_min"] = sdk.FloatValue(rounded(levels.low))
		fields["threshold_max"] = sdk.FloatValue(rounded(levels.high))
	}
	for i, f := range r.worst {
		prefix := fmt.Sprintf("worst%d_", i+1)
		fields[prefix+"position_mm"] = sdk.FloatValue(r.run.Axis.Position(f.sample))
		fields[prefix+"channel"] = sdk.StringValue(f.channel)
		fields[prefix+"peak"] = sdk.FloatValue(f.peak)
		fields[prefix+"grade"] = sdk.StringValue(gradeNames[f.grade])
	}
	r.pending = append(r.pending, sdk.Finding{Type: "summary", Key: "run", Fields: fields})
}

func millimetres(mm float64) sdk.Value { return sdk.FloatValue(math.Round(mm*1000) / 1000) }
