package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/report/counter"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/shopspring/decimal"
)

// facts is what was declared of a point and its device when a value was stored.
// Cells keep it as JSON, so that it outlives the readings.
type facts struct {
	Tags map[string]string `json:"tags,omitempty"`
	// Parent is a device of ParentInput, or of the device's own input if that is empty.
	Parent      string `json:"parent,omitempty"`
	ParentInput string `json:"parent_input,omitempty"`
	// Ratio is what the transformers multiply the point by.
	Ratio float64 `json:"ratio"`

	// These are as in [sdk.Metering].
	Scale      float64 `json:"scale,omitempty"`
	Offset     float64 `json:"offset,omitempty"`
	Rollover   float64 `json:"rollover,omitempty"`
	Resets     bool    `json:"resets,omitempty"`
	MaxPerHour float64 `json:"max_per_hour,omitempty"`
}

func factsOf(source *sdk.Source, point int) *facts {
	m := source.Meter.Point(point)
	f := &facts{
		Tags:       source.Tags,
		Ratio:      source.Meter.Factor(point),
		Scale:      m.Scale,
		Offset:     m.Offset,
		Rollover:   m.Rollover,
		Resets:     m.Resets,
		MaxPerHour: m.MaxPerHour,
	}
	if source.Meter != nil {
		f.Parent = source.Meter.Parent
		f.ParentInput = source.Meter.ParentInput
	}
	return f
}

func (f *facts) encode() string {
	text, _ := json.Marshal(f) // texts and finite numbers always marshal
	return string(text)
}

func decodeFacts(text string) (*facts, error) {
	f := &facts{}
	if err := json.Unmarshal([]byte(text), f); err != nil {
		return nil, fmt.Errorf("the facts of a summary: %w", err)
	}
	return f, nil
}

// epoch is the facts from one slot on.
type epoch struct {
	from int64
	*facts
}

// ofCounter returns what applies to the values that were stored with f. The scale and the
// ratio are as they were. How the register counts is no matter of date, so what is
// declared of that now, in present, applies to the past too. present may be nil.
func (f *facts) ofCounter(present *facts) *counter.Facts {
	c := &counter.Facts{Scale: f.Scale, Offset: f.Offset, Ratio: f.Ratio, Resets: f.Resets, MaxPerHour: f.MaxPerHour}
	if f.Rollover > 0 {
		c.Rollovers = append(c.Rollovers, product(f.Rollover, f.Ratio, 1))
	}
	if present == nil {
		return c
	}
	scaleNow := cmp.Or(present.Scale, 1)
	scaleThen := cmp.Or(f.Scale, scaleNow)
	if present.Rollover > 0 {
		size := product(present.Rollover, product(f.Ratio, scaleThen, 1), scaleNow)
		if !slices.Contains(c.Rollovers, size) {
			c.Rollovers = append(c.Rollovers, size)
		}
	}
	c.Resets = f.Resets || present.Resets
	c.MaxPerHour = present.MaxPerHour * max(1, product(f.Ratio, scaleThen, present.Ratio*scaleNow))
	return c
}

func exact(f float64) decimal.Decimal { return decimal.NewFromFloat(f) }

// product returns the size of a × b ÷ divisor, without the noise of floats.
func product(a, b, divisor float64) float64 {
	return exact(a).Mul(exact(b)).Div(exact(divisor)).Abs().InexactFloat64()
}
