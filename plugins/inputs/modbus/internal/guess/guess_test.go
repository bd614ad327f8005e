package guess

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
)

// runOf returns registers from holding:10 on, given in hex.
func runOf(t *testing.T, words string) Run {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(words, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return Run{Span: register.Span{Table: register.Holding, Start: 10, Count: len(data) / 2}, Data: data}
}

func describe(r Reading) string {
	return fmt.Sprintf("%d %s %s x%v", r.Start, r.Type, r.Order, r.Scale)
}

func TestFindPutsTheMostUsualReadingFirst(t *testing.T) {
	for _, test := range []struct {
		name, words      string
		value, tolerance float64
		want             string
	}{
		{"signed before unsigned", "00DB", 21.9, 0.05, "10 int16 ABCD x0.1"},
		{"a negative number", "FFCE", -5, 0.05, "10 int16 ABCD x0.1"},
		{"too large to be signed", "C350", 50000, 0.5, "10 uint16 ABCD x1"},
		{"a float", "0000 0000 4366 199A", 230.1, 0.05, "12 float32 ABCD x1"},
		{"swapped words", "199A 4366", 230.1, 0.05, "10 float32 CDAB x1"},
		{"watts shown as kilowatts", "44BB 8000", 1.5, 0.001, "10 float32 ABCD x0.001"},
		{"a wide integer", "075B CD15", 1234567.89, 0.005, "10 int32 ABCD x0.01"},
		{"BCD", "1234", 1234, 0.5, "10 bcd16 ABCD x1"},
		{"the nearer of two alike", "0065 0064", 100, 2, "11 int16 ABCD x1"},
		{"an aligned pair before a nearer one", "0000 4366 4366 0000", 230.26, 0.3, "10 float32 CDAB x1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			found := Find([]Run{runOf(t, test.words)}, test.value, test.tolerance)
			if len(found) == 0 {
				t.Fatal("nothing was found")
			}
			if got := describe(found[0]); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestFindKeepsToTheTolerance(t *testing.T) {
	if found := Find([]Run{runOf(t, "00DB")}, 22.1, 0.1); len(found) > 0 {
		t.Errorf("21.9 was found as %s", describe(found[0]))
	}
}

func TestAtStaysWithinTheRun(t *testing.T) {
	readings := runOf(t, "0001 0002").At(11)
	if len(readings) == 0 {
		t.Fatal("the last register has no reading")
	}
	for _, reading := range readings {
		if reading.Count != 1 || reading.Order == "CDAB" || reading.Order == "DCBA" {
			t.Errorf("a single register was read as %s", describe(reading))
		}
	}
}

func TestAtLeavesOutImplausibleFloats(t *testing.T) {
	for words, want := range map[string]bool{
		"4366 199A": true,  // 230.1
		"0000 0000": true,  // 0
		"0000 0001": false, // 1e-45
		"7F00 0000": false, // 2e38
		"7FC0 0000": false, // NaN
	} {
		got := slices.ContainsFunc(runOf(t, words).At(10), func(r Reading) bool {
			return r.Type == "float32" && r.Order == "ABCD"
		})
		if got != want {
			t.Errorf("%s is a plausible float32: got %v, want %v", words, got, want)
		}
	}
}
