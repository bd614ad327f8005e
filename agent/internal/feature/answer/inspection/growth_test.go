package inspection

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk/findings"
)

func TestGrowthFollowsEachFlawOverTheRunsOfItsRope(t *testing.T) {
	first := wholePass()
	other := wholePass()
	reversed := wholePass()
	short := wholePass()
	last := wholePass()
	first.addMinorFlaws(0, 1)
	first.addFlaw(4000, 16, 900, findings.Moderate)
	first.addFlaw(9000, 10, 50, findings.Minor)

	other.Tags = map[string]string{"rope": "B"}
	other.addFlaw(500, 10, 900, findings.Severe)

	reversed.addMinorFlaws(20_300, -1)
	reversed.addFlaw(16_300, 21, 900, findings.Moderate)
	reversed.addFlaw(5300, 10, 700, findings.Moderate)

	short.endAt(13_000)
	short.addMinorFlaws(-300, 1)
	short.addFlaw(4300, 27, 900, findings.Moderate)

	last.addMinorFlaws(0, 1)
	last.addFlaw(4000, 33, 900, findings.Moderate)
	last.addFlaw(15_000, 10, 700, findings.Moderate)

	reader := storePasses(t, first, other, reversed, short, last)
	runs, err := reader.Events.Runs()
	if err != nil {
		t.Fatal(err)
	}
	reference, err := Load(reader, runs[4])
	if err != nil {
		t.Fatal(err)
	}
	growth, err := LoadGrowth(t.Context(), reader, runs, reference)
	if err != nil {
		t.Fatal(err)
	}

	var got []string
	for _, track := range growth.Flaws {
		line := fmt.Sprintf("%v %s:", math.Round(track.Position), track.Change)
		for _, s := range track.History {
			if s.State == Found {
				line += fmt.Sprintf(" %s=%v", s.Run, s.Width)
			} else {
				line += fmt.Sprintf(" %s=%s", s.Run, s.State)
			}
		}
		got = append(got, line)
	}
	// No one step of the flaw at 4 m is clear growth.
	want := `1500 same: 0=10 2=10 3=10 4=10
4000 grew: 0=16 2=21 3=27 4=33
7300 same: 0=10 2=10 3=10 4=10
9000 not found again: 0=10 2=not found 3=not found 4=not found
11000 same: 0=10 2=10 3=10 4=10
12600 same: 0=10 2=10 3=10 4=10
15000 new: 0=not found 2=10 3=not seen 4=10
17900 same: 0=10 2=10 3=not seen 4=10`
	if text := strings.Join(got, "\n"); text != want {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}

	encoded, err := json.Marshal(growth.Detail())
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []string{
		`{"run":"3","state":"not seen"}`,
		`{"run":"4","state":"found","peak":900,"width_mm":33,"grade":"moderate","clipped":false,"partial":false}`,
		`"alignment":{"method":"flaws","shift_mm":20300,"reversed":true,"slip":0,`,
	} {
		if !strings.Contains(string(encoded), part) {
			t.Errorf("%s is not in %s", part, encoded)
		}
	}
}
