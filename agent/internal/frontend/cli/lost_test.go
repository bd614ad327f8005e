package cli

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// damagedSite has three days of readings, of which damage has taken the second. The agent has not run since.
func damagedSite(t *testing.T, summarized bool) *testSite {
	s := openTestSite(t)
	s.must(s.store.Close())
	for day := 1; day <= 3; day++ {
		s.runAgent(func(summaries *summary.Writer) {
			s.addDay("live", day, sdk.Good)
			s.addDay("dead", day, sdk.BadTimeout)
			if day != 2 {
				s.addDay("other", day, sdk.Good)
			}
			if summarized || day == 1 {
				s.must(summaries.Update())
			}
		})
	}
	s.must(os.Remove(s.dataFile("readings/0000000002.db")))
	return s
}

func TestAQueryThatReachesIntoLostReadingsSaysSoAndFails(t *testing.T) {
	s := damagedSite(t, true)
	const whole = "whole from 2026-01-03T00:00:00Z"

	// The segment is given up, and the agent ends before it has stored the outage.
	s.open()
	s.must(s.store.Close())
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
	s.must(os.Remove(s.dataFile("summaries.db")))
	s.runAgent(func(*summary.Writer) {})
	s.expect("report --from 2026-01-01 --device live", 1, "2026-01-03", whole)

	s = damagedSite(t, false)
	s.runAgent(func(summaries *summary.Writer) { s.must(summaries.Update()) })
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
	s := openTestSite(t)
	s.must(s.store.Close())
	s.runAgent(func(summaries *summary.Writer) {
		for day := 1; day <= 10; day++ {
			s.now = january(day)
			s.addDay("live", day, sdk.Good)
			s.addDay("dead", day, sdk.BadTimeout)
			s.must(summaries.Update())
		}
	})
	s.expect("query --from 2026-01-01", 1, "day 10", "whole from")
	s.expect("report --from 2026-01-01", 0, "2026-01-01", "")

	s.must(os.Remove(s.dataFile("summaries.db")))
	s.runAgent(func(summaries *summary.Writer) { s.must(summaries.Update()) })
	s.expect("report --from 2026-01-01", 1, "2026-01-10", "whole from 2026-01-0")
	s.expect("report --from 2026-01-01 --device dead", 0, "", "")
	s.expect("report --from 2026-01-08", 0, "2026-01-10", "")
}

// Losing the only segment also loses every record of the device's points.
func TestAReportFailsOverLostReadingsOfUnknownPoints(t *testing.T) {
	s := openTestSite(t)
	source := dailySource("live")
	s.must(s.store.Begin(ledger.NewRoll([]*sdk.Source{source}, s.Now(), nil)))
	s.addDay("live", 1, sdk.Good)
	crashed := filepath.Join(t.TempDir(), "data")
	s.must(store.Backup(s.dataFile(""), crashed))
	s.must(s.store.Close())
	s.must(os.RemoveAll(s.dataFile("")))
	s.must(os.Rename(crashed, s.dataFile("")))
	s.must(os.Remove(s.dataFile("readings/0000000001.db")))

	s.now = january(2)
	s.runAgent(func(*summary.Writer) { s.addDay("live", 2, sdk.Good) })
	s.expect("report --from 2026-01-01 --point day", 1, "2026-01-02", "whole from 2026-01-02T00:00:00Z")
}

// Once a segment is lost, a slot that had no value looks like one whose value is missing from the summaries.
func TestAReportDoesNotFailOverTheSummarizedPartOfALostSegment(t *testing.T) {
	// The later readings are more commits than a segment has milestones.
	const lastDay = 20
	s := openTestSite(t)
	s.must(s.store.Close())
	s.runAgent(func(summaries *summary.Writer) {
		s.addDay("live", 1, sdk.Good)
		s.addDay("live", 2, sdk.BadTimeout)
		s.addDay("live", 3, sdk.Good)
		s.must(summaries.Update())
		for day := 4; day <= lastDay; day++ {
			s.addDay("live", day, sdk.Good)
		}
	})
	s.runAgent(func(*summary.Writer) {})
	s.must(os.Remove(s.dataFile("readings/0000000001.db")))
	s.runAgent(func(summaries *summary.Writer) { s.must(summaries.Update()) })

	s.expect("report --from 2026-01-01 --to 2026-01-04", 0, "2026-01-03", "")
	s.expect("report --from 2026-01-01 --to 2026-01-05", 1, "2026-01-03", "whole from "+january(5).Format(time.RFC3339))
	s.expect("report --from 2026-01-01", 1, "2026-01-03", "whole from "+january(lastDay+1).Format(time.RFC3339))
}
