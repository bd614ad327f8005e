package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

// checkedPoint is a stored number. Its value is the device's times EffectiveScale, apart from any offset.
type checkedPoint struct {
	Name string `json:"name"`
	Unit string `json:"unit,omitempty"`
	// Scale is 1 unless the plugin tells its own.
	Scale          float64 `json:"scale"`
	Ratio          float64 `json:"ratio"`
	EffectiveScale float64 `json:"effective_scale"`
}

func checkDevice(p *pipeline.Pipeline, d *pipeline.Device) checkedDevice {
	checked := checkedDevice{Name: d.Source.Device, Link: p.LinkName(d.Link), Requests: d.Described.Plan}
	meter := d.Source.Meter
	if meter != nil {
		checked.Parent = meter.Parent
		if meter.ParentInput != "" {
			checked.Parent = meter.ParentInput + "/" + meter.Parent
		}
	}
	for i, point := range d.Source.Points {
		if len(d.Source.Points) < len(d.Described.Points) {
			checked.Picked = append(checked.Picked, point.Name)
		}
		if !point.Type.Numeric() {
			continue
		}
		scale := 1.0
		if len(d.Metering) > 0 {
			scale = cmp.Or(d.Metering[i].Scale, 1)
		}
		factor := meter.Factor(i)
		checked.Points = append(checked.Points, checkedPoint{point.Name, point.Unit, scale, factor, ratio.Product(scale, factor)})
	}
	return checked
}

// details returns the lines that follow a device's requests.
func (d checkedDevice) details() []string {
	var lines []string
	if len(d.Picked) > 0 {
		lines = append(lines, "stores only "+strings.Join(d.Picked, ", "))
	}
	var scales []string
	names := map[string][]string{} // by scale
	for _, p := range d.Points {
		if p.Scale == 1 && p.Ratio == 1 {
			continue
		}
		scale := "scale " + ratio.Format(p.Scale)
		if p.Ratio != 1 {
			scale += fmt.Sprintf(" × ratio %s = %s", ratio.Format(p.Ratio), ratio.Format(p.EffectiveScale))
		}
		if names[scale] == nil {
			scales = append(scales, scale)
		}
		names[scale] = append(names[scale], p.Name)
	}
	for _, scale := range scales {
		lines = append(lines, scale+" for "+strings.Join(names[scale], ", "))
	}
	return lines
}

func disabledNames(in *config.Input) []string {
	var names []string
	for _, d := range in.Disabled {
		names = append(names, cmp.Or(d.Name, "(no name)"))
	}
	return names
}

const maxParentLines = 50

// parentLines says, for each parent, which of the devices it counts.
func parentLines(devices []checkedDevice) []string {
	var parents []string
	children := map[string][]string{}
	for _, d := range devices {
		if d.Parent == "" {
			continue
		}
		if children[d.Parent] == nil {
			parents = append(parents, d.Parent)
		}
		children[d.Parent] = append(children[d.Parent], d.Name)
	}
	var lines []string
	for _, parent := range parents[:min(len(parents), maxParentLines)] {
		lines = append(lines, fmt.Sprintf("%s is the parent of %s", parent, firstNames(children[parent], 10)))
	}
	if rest := len(parents) - maxParentLines; rest > 0 {
		lines = append(lines, fmt.Sprintf("and %s, which --json lists", count(rest, "more parent")))
	}
	return lines
}

// firstNames joins up to so many names, and counts the rest.
func firstNames(names []string, shown int) string {
	text := strings.Join(names[:min(shown, len(names))], ", ")
	if rest := len(names) - shown; rest > 0 {
		text += fmt.Sprintf(" and %d more", rest)
	}
	return text
}
