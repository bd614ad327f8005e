package importer

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// limitsTimes turns the limits of what a meter shows into those of what is stored.
func limitsTimes(shown sdk.Limits, factor float64) sdk.Limits {
	if factor == 1 {
		return shown
	}
	times := func(f float64) float64 {
		return min(max(ratio.Product(f, factor), -math.MaxFloat64), math.MaxFloat64)
	}
	stored := sdk.Limits{Min: times(shown.Min), Max: times(shown.Max)}
	for _, m := range shown.Markers {
		stored.Markers = append(stored.Markers, sdk.Marker{
			Value:     times(m.Value),
			Tolerance: times(m.Tolerance),
			Exact:     m.Exact,
		})
	}
	return stored
}

// pointValue reads a cell that holds this point of a device. It multiplies nothing, since only
// the agent knows which ratios a slot had, but it refuses a value whose product would not fit.
func (l *layout) pointValue(c *column, cell string, d device, point int) (sdk.Value, error) {
	p := d.source.Points[point]
	v, err := c.value(cell, p, d.limits[point])
	factor := d.source.Meter.Factor(point)
	if err != nil || v.IsZero() || factor == 1 {
		return v, err
	}
	l.withRatio++
	if l.options.ApplyRatio {
		_, err = ratio.Multiply(v, factor, p.Type)
	}
	return v, err
}

// ratioNotices says in which units the values were taken, since a table does not show it.
func (l *layout) ratioNotices() []string {
	switch {
	case l.options.ApplyRatio && l.withRatio == 0:
		return []string{"--apply-ratio was given, but the pipeline has no transformer ratio for the table's points."}
	case l.options.ApplyRatio:
		return []string{fmt.Sprintf("Took %s as the meter shows them, to be multiplied by the transformer ratios.", english.Plural(l.withRatio, "value", ""))}
	case l.withRatio > 0:
		return []string{fmt.Sprintf("Took %s as already multiplied by the transformer ratios. If the table has what the meter shows, import it with --apply-ratio --on-conflict keep_last.",
			english.Plural(l.withRatio, "value", ""))}
	}
	return nil
}
