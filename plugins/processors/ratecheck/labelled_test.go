package ratecheck

import (
	"encoding/csv"
	"strconv"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/dataset"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// outcome is what the check makes of one sensor. First and last are reading numbers.
type outcome struct {
	readings, labelled                 int
	flaggedLabelled, flaggedUnlabelled int
	firstFlag, lastFlag, lastLabel     int64
}

// The readings were collected and labelled by Suthaharan, Alzahrani,
// Rajasegarar, Leckie and Palaniswami (ISSNIP 2010).
func TestFlagsBothLabelledEventsAndLetsGo(t *testing.T) {
	got := map[string]outcome{}
	checks := map[string]*check{}
	for _, row := range readRows(t, "suthaharan_singlehop.csv")[1:] {
		sensor := row[1]
		labelled := row[5] == "1"
		n, err := strconv.ParseInt(row[0], 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		temperature, err := strconv.ParseFloat(row[4], 64)
		if err != nil {
			t.Fatal(err)
		}

		if checks[sensor] == nil {
			checks[sensor] = configure(t, `{"max_change": 2}`)
		}
		err = checks[sensor].CheckPoint(0, live(n, sdk.FloatValue(temperature)))
		o := got[sensor]
		o.add(n, labelled, err != nil)
		got[sensor] = o
	}

	// docs/processors.md gives these figures.
	for sensor, want := range map[string]outcome{
		"1": {readings: 4417, labelled: 117, flaggedLabelled: 11, firstFlag: 2348, lastFlag: 2359, lastLabel: 2460},
		"2": {readings: 4417},
		"3": {readings: 5039},
		"4": {readings: 5041, labelled: 32, flaggedLabelled: 5, firstFlag: 2365, lastFlag: 2375, lastLabel: 2393},
	} {
		o := got[sensor]
		t.Logf("sensor %s: %+v", sensor, o)
		if o != want {
			t.Errorf("sensor %s: want %+v", sensor, want)
		}
		if o.labelled > 0 && (o.flaggedLabelled == 0 || o.lastFlag >= o.lastLabel) {
			t.Errorf("sensor %s: the event must be flagged, and let go before it ends", sensor)
		}
	}
}

func (o *outcome) add(n int64, labelled, flagged bool) {
	o.readings++
	if labelled {
		o.labelled++
		o.lastLabel = n
	}
	if !flagged {
		return
	}
	if o.firstFlag == 0 {
		o.firstFlag = n
	}
	o.lastFlag = n
	if labelled {
		o.flaggedLabelled++
	} else {
		o.flaggedUnlabelled++
	}
}

func readRows(t *testing.T, name string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(dataset.Text(t, name))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
