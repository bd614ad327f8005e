package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// runAgent opens the store and its summaries as an agent does, and closes them after work.
func (s *trimmedSite) runAgent(work func(*summary.Writer)) {
	s.open()
	summaries, err := summary.Open(s.store, s, slog.New(slog.DiscardHandler))
	s.check(err)
	err = s.store.Begin(nil)
	s.check(err)
	work(summaries)
	summaries.Close()
	s.check(s.store.Close())
}

func (s *trimmedSite) addDay(device string, day int, quality sdk.Quality) {
	source := &sdk.Source{Site: "s", Input: "meters", Device: device, Interval: 24 * time.Hour, Points: []sdk.Point{{Name: "day", Type: sdk.Int}}}
	reading := &sdk.Reading{Source: source, Slot: january(day), Revision: 1, Values: []sdk.Value{sdk.IntValue(int64(day))}}
	if quality != sdk.Good {
		reading.SetProblem(0, quality, "no answer")
	}
	s.check(s.store.Readings.Append([]sdk.Record{reading}))
}

func (s *trimmedSite) dataFile(name string) string {
	return filepath.Join(filepath.Dir(s.config), "data", name)
}

// damagedSite has three days of readings, of which damage has taken the second. The agent has not run since.
func damagedSite(t *testing.T, summarized bool) *trimmedSite {
	s := openTrimmedSite(t)
	s.check(s.store.Close())
	for day := 1; day <= 3; day++ {
		s.runAgent(func(summaries *summary.Writer) {
			s.addDay("live", day, sdk.Good)
			s.addDay("dead", day, sdk.BadTimeout)
			if day != 2 {
				s.addDay("other", day, sdk.Good)
			}
			if summarized || day == 1 {
				s.check(summaries.Update())
			}
		})
	}
	s.check(os.Remove(s.dataFile("readings/0000000002.db")))
	return s
}

func TestAQueryThatReachesIntoLostReadingsSaysSoAndFails(t *testing.T) {
	s := damagedSite(t, true)
	const whole = "whole from 2026-01-03T00:00:00Z"

	// The segment is given up, and the agent ends before it has stored the outage.
	s.open()
	s.check(s.store.Close())
	s.expect("query --from 2026-01-01", 1, "day 3", whole)

	s.runAgent(func(*summary.Writer) {})
	s.expect("query --from 2026-01-01", 1, "day 3", whole)
	s.expect("query --from 2026-01-02 --to 2026-01-03 --outages --json", 1, "BadDataLost", whole)
	s.expect("query --from 2026-01-01 --to 2026-01-02", 0, "day 1", "")
	s.expect("query --from 2026-01-03", 0, "day 3", "")
	s.expect("query --from 2026-01-01 --device other", 0, "day 3", "")

	s.runAgent(func(*summary.Writer) { s.addDay("live", 2, sdk.Good) })
	s.expect("query --from 2026-01-01 --device live", 0, "day 2", "")
}

func TestAReportFailsOnlyOverReadingsThatWereLostBeforeTheyWereSummarized(t *testing.T) {
	const whole = "whole from 2026-01-03T00:00:00Z"
	s := damagedSite(t, true)
	s.runAgent(func(*summary.Writer) {})
	s.expect("report --from 2026-01-01", 0, "2026-01-02", "")

	// Summaries that are made anew have only the readings that are left.
	s.check(os.Remove(s.dataFile("summaries.db")))
	s.runAgent(func(*summary.Writer) {})
	s.expect("report --from 2026-01-01 --device live", 1, "2026-01-03", whole)

	s = damagedSite(t, false)
	s.runAgent(func(summaries *summary.Writer) { s.check(summaries.Update()) })
	s.expect("report --from 2026-01-01", 1, "2026-01-03", whole)
	s.expect("report --from 2026-01-02 --to 2026-01-03 --device live --json", 1, "", whole)
	s.expect("report --from 2026-01-01 --to 2026-01-02", 0, "2026-01-01", "")
	s.expect("report --from 2026-01-03", 0, "2026-01-03", "")
	s.expect("report --from 2026-01-01 --device other", 0, "2026-01-03", "")
	s.expect("report", 0, "2026-01-03", whole)

	s.runAgent(func(*summary.Writer) { s.addDay("live", 2, sdk.Good) })
	s.expect("report --from 2026-01-01 --device live", 0, "2026-01-02", "")
}

func TestAReportFailsOverRemovedReadingsOnceTheirSummariesAreLost(t *testing.T) {
	s := openTrimmedSite(t)
	s.check(s.store.Close())
	s.runAgent(func(summaries *summary.Writer) {
		for day := 1; day <= 10; day++ {
			s.now = january(day)
			s.addDay("live", day, sdk.Good)
			s.addDay("dead", day, sdk.BadTimeout)
			s.check(summaries.Update())
		}
	})
	s.expect("query --from 2026-01-01", 1, "day 10", "whole from")
	s.expect("report --from 2026-01-01", 0, "2026-01-01", "")

	s.check(os.Remove(s.dataFile("summaries.db")))
	s.runAgent(func(summaries *summary.Writer) { s.check(summaries.Update()) })
	s.expect("report --from 2026-01-01", 1, "2026-01-10", "whole from 2026-01-0")
	s.expect("report --from 2026-01-01 --device dead", 0, "", "")
	s.expect("report --from 2026-01-08", 0, "2026-01-10", "")
}

// With the only segment goes all that names the device's points.
func TestAReportFailsOverLostReadingsOfUnknownPoints(t *testing.T) {
	s := openTrimmedSite(t)
	source := &sdk.Source{Site: "s", Input: "meters", Device: "live", Interval: 24 * time.Hour, Points: []sdk.Point{{Name: "day", Type: sdk.Int}}}
	err := s.store.Begin(ledger.NewRoll([]*sdk.Source{source}, s.Now(), nil))
	s.check(err)
	s.addDay("live", 1, sdk.Good)
	crashed := filepath.Join(t.TempDir(), "data")
	s.check(store.Backup(s.dataFile(""), crashed))
	s.check(s.store.Close())
	s.check(os.RemoveAll(s.dataFile("")))
	s.check(os.Rename(crashed, s.dataFile("")))
	s.check(os.Remove(s.dataFile("readings/0000000001.db")))

	s.now = january(2)
	s.runAgent(func(*summary.Writer) { s.addDay("live", 2, sdk.Good) })
	s.expect("report --from 2026-01-01 --point day", 1, "2026-01-02", "whole from 2026-01-02T00:00:00Z")
}
