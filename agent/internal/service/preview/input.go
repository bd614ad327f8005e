package preview

import (
	"cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Input is a polled input.
type Input struct {
	Name     string          `json:"name"`
	Type     string          `json:"type"`
	Interval string          `json:"interval"`
	Timeout  string          `json:"timeout"`
	Columns  []config.Column `json:"columns,omitempty"`
	Devices  []Device        `json:"devices"`
	Disabled []string        `json:"disabled,omitempty"`
}

// Device is a device with the requests that poll it.
type Device struct {
	Name     string   `json:"name"`
	Link     string   `json:"link"`
	Requests []string `json:"requests"`
	Parent   string   `json:"parent,omitempty"`
	// Picked is empty if all points are stored.
	Picked []string `json:"picked,omitempty"`
	Points []Point  `json:"points,omitempty"`
}

// Point is a stored number. Its value is the device's times EffectiveScale, apart from any offset.
type Point struct {
	Name string `json:"name"`
	Unit string `json:"unit,omitempty"`
	// Scale is 1 unless the plugin reports another.
	Scale          float64 `json:"scale"`
	Ratio          float64 `json:"ratio"`
	EffectiveScale float64 `json:"effective_scale"`
}

func inputs(p *pipeline.Pipeline) []Input {
	var list []Input
	// The pipeline has the devices of one input after those of another, in the order of the configuration.
	remaining := p.Devices
	for _, configured := range p.Config.Inputs {
		input := Input{
			Name:     configured.Name,
			Type:     configured.Type,
			Interval: configured.Interval.String(),
			Timeout:  configured.Timeout.String(),
			Columns:  configured.Columns,
			Devices:  []Device{},
		}
		for _, device := range remaining[:len(configured.Devices)] {
			input.Devices = append(input.Devices, newDevice(p, device))
		}
		remaining = remaining[len(configured.Devices):]

		for _, device := range configured.Disabled {
			input.Disabled = append(input.Disabled, cmp.Or(device.Name, "(no name)"))
		}
		list = append(list, input)
	}
	return list
}

func newDevice(p *pipeline.Pipeline, loaded *pipeline.Device) Device {
	source := loaded.Source
	device := Device{
		Name:     source.Device,
		Link:     p.LinkName(loaded.Link),
		Requests: loaded.Described.Plan,
		Parent:   parentName(source),
	}

	storesAll := len(source.Points) >= len(loaded.Described.Points)
	for i, point := range source.Points {
		if !storesAll {
			device.Picked = append(device.Picked, point.Name)
		}
		if point.Type.Numeric() {
			device.Points = append(device.Points, newPoint(loaded, i))
		}
	}
	return device
}

func parentName(source *sdk.Source) string {
	meter := source.Meter
	if meter == nil {
		return ""
	}
	if meter.ParentInput == "" {
		return meter.Parent
	}
	return meter.ParentInput + "/" + meter.Parent
}

func newPoint(device *pipeline.Device, index int) Point {
	scale := 1.0
	if len(device.Metering) > 0 {
		scale = cmp.Or(device.Metering[index].Scale, 1)
	}
	factor := device.Source.Meter.Factor(index)
	point := device.Source.Points[index]
	return Point{
		Name:           point.Name,
		Unit:           point.Unit,
		Scale:          scale,
		Ratio:          factor,
		EffectiveScale: ratio.Product(scale, factor),
	}
}
