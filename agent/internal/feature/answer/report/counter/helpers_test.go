package counter

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

var (
	start = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	none  = math.NaN() // a slot with no value
)

func atHour(n float64) time.Time { return start.Add(time.Duration(n * float64(time.Hour))) }

// hourly makes a sample of each value.
func hourly(facts Facts, values []float64) []Sample {
	var samples []Sample
	for i, value := range values {
		if math.IsNaN(value) {
			continue
		}
		samples = append(samples, Sample{
			At:       atHour(float64(i)).UnixNano(),
			Value:    value,
			Facts:    &facts,
			Interval: hour,
			Gap:      i > 0 && math.IsNaN(values[i-1]),
		})
	}
	return samples
}

// counting returns n values that count in equal steps.
func counting(step, from float64, n int) (values []float64) {
	for i := range n {
		values = append(values, math.Round((from+step*float64(i))*1000)/1000)
	}
	return values
}

func join(parts ...[]float64) []float64 { return slices.Concat(parts...) }

func list(values ...float64) []float64 { return values }

func repeat(n int, values ...float64) []float64 { return slices.Repeat(values, n) }

// describe gives the consumption, then "~" if it is estimated, then each kind of step with its sum.
func describe(use Use) string {
	text := "unknown"
	if use.Consumption != nil {
		text = use.Consumption.String()
	}
	if use.Estimated {
		text += "~"
	}

	for _, kind := range []Kind{Declared, Glitch, Inferred, Unexplained} {
		var sum decimal.Decimal
		count := 0
		for _, step := range use.Steps {
			if step.Kind == kind {
				sum = sum.Add(step.Amount)
				count++
			}
		}
		if count > 0 {
			text += fmt.Sprintf(" %d×%s=%s", count, kind, sum)
		}
	}
	return text
}

func traceAll(samples []Sample, corrections ...correction.Correction) Use {
	var c Curve
	c.Trace(samples, corrections)
	return c.Use(start.UnixNano(), start.AddDate(1, 0, 0).UnixNano())
}

func number(text string) *decimal.Decimal { return new(decimal.RequireFromString(text)) }

func exchange(hour float64, oldReading, newReading string) correction.Correction {
	return correction.Correction{
		Kind: correction.Exchange,
		At:   atHour(hour),
		Old:  number(oldReading),
		New:  number(newReading),
	}
}

func scale(from, to float64, factor string) correction.Correction {
	numerator, denominator, _ := strings.Cut(factor, "/")
	return correction.Correction{
		Kind:   correction.Scale,
		From:   atHour(from),
		To:     atHour(to),
		Factor: ratio.Fraction{Numerator: *number(numerator), Denominator: *number(denominator)},
	}
}

func decide(kind correction.Kind, hour float64) correction.Correction {
	return correction.Correction{Kind: kind, At: atHour(hour)}
}
