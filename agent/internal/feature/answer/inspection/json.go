package inspection

import (
	"maps"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

// Entry is an entry of `rollcall stream runs --json`. It is a map because the
// input's counters stand beside its other fields.
func (r *Run) Entry() map[string]any {
	entry := map[string]any{}
	for name, n := range r.Counters {
		entry[name] = n
	}

	tags := map[string]string{}
	maps.Copy(tags, r.Tags)
	unit := r.Axis.Unit
	maps.Copy(entry, map[string]any{
		"input":           r.Input,
		"run":             r.ID,
		"tags":            tags,
		"started":         r.Started,
		"samples":         r.Samples,
		"lost_samples":    r.Lost,
		"flaws":           len(r.Flaws),
		"holes":           len(r.Holes),
		"start_" + unit:   r.Axis.Start,
		"spacing_" + unit: r.Axis.Step,
		"end_" + unit:     r.Axis.Position(max(0, r.Extent-1)),
		"length_" + unit:  r.Measured(),
		"analyzed":        r.Searched(),
		"interrupted":     r.Interrupted,
		"loss_detectable": !r.LossUndetectable,
		"complete":        r.Complete(),
		"doubts":          r.doubtKinds(),
		"notes":           r.Notes(),
	})
	if r.Length > 0 {
		entry["expected_length_"+unit] = r.Length
		entry["length_tolerance"] = r.Tolerance
	}
	if r.Searched() {
		entry["coverage"] = r.Coverage()
		entry["rough_mm"] = r.Summaries.roughLength()
		entry["inspected_mm"] = r.Inspected()
	}
	if !r.Ended.IsZero() {
		entry["ended"] = r.Ended
		entry["reason"] = r.Reason
	}
	return entry
}

// Detail is what `rollcall stream show --json` prints.
func (r *Run) Detail() map[string]any {
	halts := []map[string]float64{}
	for _, position := range r.HaltPositions() {
		halts = append(halts, map[string]float64{"position_" + r.Axis.Unit: position})
	}
	detail := r.Entry()
	maps.Copy(detail, map[string]any{
		"flaws":       r.flawFields(),
		"holes":       r.fieldsOf(stream.EventHole),
		"rough":       r.fieldsOf(findings.TypeRough),
		"unsearched":  r.fieldsOf(findings.TypeUnsearched),
		"summaries":   r.fieldsOf(findings.TypeSummary),
		"uninspected": append([]Stretch{}, r.Uninspected...),
		"halts":       halts,
		"not_sought":  r.Summaries.NotSought(),
	})
	return detail
}

// fieldsOf returns the events of one type as they are stored, with any fields that their analyzer has added.
func (r Record) fieldsOf(eventType string) []map[string]sdk.Value {
	list := []map[string]sdk.Value{}
	for _, e := range r.eventsOf(eventType) {
		list = append(list, maps.Clone(e.Fields))
	}
	return list
}

// flawFields returns the stored flaws. One that follows a possible standstill also says where it would then lie.
func (r *Run) flawFields() []map[string]sdk.Value {
	list := r.fieldsOf(findings.TypeFlaw)
	for _, fields := range list {
		standing, position := r.IfStood(findings.ParseFlaw(fields).Position)
		if standing > 0 {
			fields["standing_before_mm"] = sdk.FloatValue(standing)
			fields["position_if_stood_mm"] = sdk.FloatValue(position)
		}
	}
	return list
}
