package inspection

import (
	"math"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// travelAxis converts between the samples of a run, its travel and its positions.
type travelAxis struct {
	// start is the position of the first sample. The step is negative on a run backwards.
	start, step float64
}

// spacing returns the distance between two samples.
func (a travelAxis) spacing() float64 { return math.Abs(a.step) }

// travelAt returns how far the pass has come before a sample.
func (a travelAxis) travelAt(sample int64) float64 {
	return sdk.Axis{Step: a.spacing()}.Position(sample)
}

// travelTo returns how far the pass has come at a position.
func (a travelAxis) travelTo(position float64) float64 {
	return (position - a.start) * math.Copysign(1, a.step)
}

// positionAt returns the position that the pass has reached after some travel, to a micrometre.
func (a travelAxis) positionAt(travel float64) float64 {
	return roundToMicrometre(a.start + travel*math.Copysign(1, a.step))
}

// positionsOf returns the positions that some travel covers.
func (a travelAxis) positionsOf(travel span) span {
	return spanBetween(a.positionAt(travel.from), a.positionAt(travel.to))
}

// travelOf returns the travel that some samples cover.
func (a travelAxis) travelOf(samples store.Stretch) span {
	return span{from: a.travelAt(samples.First), to: a.travelAt(samples.End)}
}

const (
	micrometresPerMM = 1000
	mmPerMetre       = 1000
)

func roundToMicrometre(mm float64) float64 {
	return math.Round(mm*micrometresPerMM) / micrometresPerMM
}

// roundTo rounds x to a multiple of 1/parts. It never returns -0, which would be printed with its sign.
func roundTo(x, parts float64) float64 {
	if rounded := math.Round(x*parts) / parts; rounded != 0 {
		return rounded
	}
	return 0
}

func millimetres(mm float64) string { return humanize.Commaf(mm) + " mm" }

func metres(mm float64) string {
	if math.Abs(mm) < 0.5 {
		return "0 m" // and not -0
	}
	return humanize.Commaf(math.Round(mm)/mmPerMetre) + " m"
}
