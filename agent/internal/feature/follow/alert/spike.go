package alert

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// spikeResolveAfter is how many readings in a row must pass the rate check after a spike.
const spikeResolveAfter = 5

func (c *deviceChecker) checkSpike(d *deviceState, reading *frame.Row) {
	for i := range reading.Problems {
		p := &reading.Problems[i]
		if p.Has(sdk.DeviceReported) {
			continue // No check has seen this value.
		}
		if p.Quality == sdk.Uncertain {
			return // It is not known whether the reading would pass.
		}
		if p.Quality != sdk.UncertainSensorNotAccurate || p.Point == sdk.AllPoints {
			continue
		}
		if d.spikeCountdown == 0 {
			c.board.Raise(d.spikeAlert(p, slotOf(reading)))
		}
		d.spikeCountdown = spikeResolveAfter
		return
	}

	if d.spikeCountdown == 0 {
		return
	}
	d.spikeCountdown--
	if d.spikeCountdown == 0 {
		summary := fmt.Sprintf("%s has passed the rate check %d times in a row", d.subject, spikeResolveAfter)
		c.board.Resolve(d.spikeKey(), summary)
	}
}

func (d *deviceState) spikeAlert(p *sdk.Problem, slot time.Time) Alert {
	point := d.source.Points[p.Point].Name
	details := map[string]sdk.Value{"point": sdk.StringValue(point)}
	if p.Suspect.Type().Numeric() {
		details["value"] = sdk.FloatValue(p.Suspect.Float())
	}
	return d.describe(Alert{
		Key:      d.spikeKey(),
		Severity: Warning,
		Since:    slot,
		Summary:  fmt.Sprintf("%s of %s changed too fast: %s", point, d.subject, p.Reason),
		Details:  details,
	})
}
