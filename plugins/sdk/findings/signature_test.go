package findings_test

import (
	"math"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func TestALongSignatureComesInSmallPartsThatJoinUp(t *testing.T) {
	const start, length, holeAt = 7000.0, 250_000, 50_000
	height := func(position float64) float64 { return 100 + position/1000 }
	meter := findings.NewSignatureMeter("lf", start, 1)
	var parts []findings.Signature
	for i := range length {
		position := start + float64(i)
		value := 30_000 + position/10 + height(position)*math.Sqrt2*math.Sin(position/10)
		if math.Abs(position-holeAt) < 20 {
			value = math.NaN()
		}
		parts = append(parts, meter.Add(value)...)
	}
	parts = append(parts, meter.Flush(length)...)

	next := start + 199.5
	for _, made := range parts {
		fields := made.Finding().Fields
		if size := len(fields["levels"].String()); size > 3000 {
			t.Errorf("a part takes %d bytes", size)
		}
		part := findings.ParseSignature(fields)
		if part.Start != next || part.Step != 100 || part.Channel != "lf" {
			t.Fatalf("a part of %q starts at %v and steps by %v, want lf, %v and 100",
				part.Channel, part.Start, part.Step, next)
		}
		for _, level := range part.Levels {
			unseen := math.Abs(next-holeAt) < 210
			if math.IsNaN(level) != unseen || math.Abs(level/height(next)-1) > 0.005 {
				t.Errorf("the level at %v is %v", next, level)
			}
			next += part.Step
		}
	}
	if next < start+length-200 {
		t.Errorf("the signature ends at %v", next)
	}
}

func TestASignatureThatCannotBeReadHasNoLevels(t *testing.T) {
	if s := findings.ParseSignature(map[string]sdk.Value{"levels": sdk.StringValue("AAAA?")}); len(s.Levels) > 0 {
		t.Errorf("the levels are %v", s.Levels)
	}
}
