package inspection

import (
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func TestAFlawIsTheSameOnlyIfNothingSaysOtherwise(t *testing.T) {
	// The earlier flaw is moderate, with a peak of 1,000 over a strand wave of 100.
	tests := []struct {
		name       string
		peak, wave float64
		grade      findings.Grade
		change     string
		gain       float64
	}{
		{"unchanged", 1020, 105, findings.Moderate, Same, 0},
		{"just over a grade's border", 1020, 100, findings.Severe, Same, 0},
		{"higher and with a worse grade", 1130, 100, findings.Severe, Grew, 0},
		{"as high with less gain", 1100, 60, findings.Moderate, Unclear, 0.6},
		{"as high with less gain, and a worse grade", 1050, 60, findings.Severe, Grew, 0.6},
		{"lower by just the gain", 600, 60, findings.Moderate, Same, 0.6},
		{"higher with more gain", 3000, 300, findings.Moderate, Grew, 3},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			before := wholePass()
			after := wholePass()
			before.addFlaw(4000, 20, 1000, findings.Moderate)
			before.addSignature(100)
			after.addFlaw(4000, 20, test.peak, test.grade)
			after.addSignature(test.wave)
			reader := storePasses(t, before, after)
			earlier := Evaluate(before.Record)
			later := Evaluate(after.Record)
			alignment, err := Align(reader, earlier, later, new(0.0))
			if err != nil {
				t.Fatal(err)
			}
			changes := Compare(earlier, later, alignment, DefaultTolerance, DefaultGrowth).Changes
			if len(changes) != 1 || changes[0].Change != test.change || alignment.Gain != test.gain {
				t.Errorf("the changes are %+v with a gain of %v, want %q and %v",
					changes, alignment.Gain, test.change, test.gain)
			}
		})
	}
}
