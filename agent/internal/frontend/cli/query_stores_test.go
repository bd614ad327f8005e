package cli

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// keepCopyOf makes another site's store a former store of this one.
func (s *testSite) keepCopyOf(origin *testSite) {
	source, err := copies.Open(origin.store, copies.Options{Member: "gone", Summaries: summary.ForCopies})
	s.must(err)
	target, err := copies.Open(s.store, copies.Options{Member: "keeper", Summaries: summary.ForCopies})
	s.must(err)
	var result copies.Result
	for !result.CaughtUp {
		request, err := target.Next(source.Own().Store)
		s.must(err)
		piece, err := source.Answer(s.t.Context(), request)
		s.must(err)
		result, err = target.Apply(s.t.Context(), request, piece)
		s.must(err)
	}
	s.must(errors.Join(source.Close(), target.Close()))
}

func TestEveryFormOfAQueryIsTheSameFromTwoStoresAsFromOne(t *testing.T) {
	meter := hourlySource("m1", energyPoint)
	other := hourlySource("m2", voltagePoint)
	fill := func(s *testSite, source *sdk.Source, hours ...int) {
		for _, hour := range hours {
			s.add(hourlyReading(source, hour, sdk.FloatValue(float64(100+hour))))
		}
	}
	whole := openBerlinSite(t, meter, other)
	fill(whole, meter, 0, 1, 2, 3)
	fill(whole, other, 0, 1, 2, 3)
	gone := openBerlinSite(t, meter, other)
	fill(gone, meter, 0, 1, 2)
	fill(gone, other, 0, 1, 2, 3)
	keeper := openBerlinSite(t, meter, other)
	fill(keeper, meter, 2, 3)
	keeper.keepCopyOf(gone)

	for _, flags := range []string{"", "--csv", "--wide", "--json"} {
		want, _ := whole.query(strings.Fields(flags)...)
		if got, _ := keeper.query(strings.Fields(flags)...); got != want {
			t.Errorf("query %s prints\n%s\nand not\n%s", flags, got, want)
		}
	}

	sheetOf := func(s *testSite) string {
		path := filepath.Join(t.TempDir(), "readings.xlsx")
		s.query("--xlsx", path)
		return shownSheet(t, path, "Readings")
	}
	want := sheetOf(whole)
	if got := sheetOf(keeper); got != want {
		t.Errorf("the sheet shows\n%s\nand not\n%s", got, want)
	}
	if local, _ := keeper.query("--json", "--local"); strings.Count(local, "\n") != 2 {
		t.Errorf("--local prints\n%s", local)
	}
}
