package report

import (
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
)

func TestAnAdoptedQuarterHourGoesBeforeTheOtherStores(t *testing.T) {
	gauge := meter(time.Minute)
	gauge.Points[0].Counter = false
	tests := []struct {
		name      string
		theirs    []float64
		mean, max float64
		estimated bool
	}{
		{name: "all of their slots", theirs: []float64{10, 900, 10}, mean: 20, max: 40},
		{name: "they have a later slot", theirs: []float64{10, 10, 10, 10}, mean: 17.5, max: 40},
		{name: "they have a later slot of unknown value", theirs: []float64{10, 30, 10, 30}, mean: 20, max: 40, estimated: true},
	}
	for _, test := range tests {
		origin := newRig(t)
		adopter := newRig(t)
		origin.add(series(gauge, monday, 1, test.theirs...))
		adopter.add(series(gauge, monday, 1, 10, 40, 10))
		excerpts := adopter.excerpts(Request{})
		excerpts[0].Adopted = revise.Adoptions{monday.UnixNano(): 1}

		row := origin.rows(Request{By: byHour, Others: excerpts})[0]
		if *row.Mean != test.mean || *row.Max != test.max || row.Estimated != test.estimated {
			t.Errorf("%s: the mean is %v and the maximum %v; estimated: %v", test.name, *row.Mean, *row.Max, row.Estimated)
		}
	}
}
