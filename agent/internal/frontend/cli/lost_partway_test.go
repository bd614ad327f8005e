package cli

import (
	"os"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Once a segment is lost, a slot that had no value looks like one whose value is missing from the summaries.
func TestAReportDoesNotFailOverTheSummarizedPartOfALostSegment(t *testing.T) {
	// The later readings are more commits than a segment has milestones.
	const lastDay = 20
	s := openTrimmedSite(t)
	s.check(s.store.Close())
	s.runAgent(func(summaries *summary.Writer) {
		s.addDay("live", 1, sdk.Good)
		s.addDay("live", 2, sdk.BadTimeout)
		s.addDay("live", 3, sdk.Good)
		s.check(summaries.Update())
		for day := 4; day <= lastDay; day++ {
			s.addDay("live", day, sdk.Good)
		}
	})
	s.runAgent(func(*summary.Writer) {})
	s.check(os.Remove(s.dataFile("readings/0000000001.db")))
	s.runAgent(func(summaries *summary.Writer) { s.check(summaries.Update()) })

	s.expect("report --from 2026-01-01 --to 2026-01-04", 0, "2026-01-03", "")
	s.expect("report --from 2026-01-01 --to 2026-01-05", 1, "2026-01-03", "whole from "+january(5).Format(time.RFC3339))
	s.expect("report --from 2026-01-01", 1, "2026-01-03", "whole from "+january(lastDay+1).Format(time.RFC3339))
}
