package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/view"
)

// removedError ends a command whose period reaches into what the store has removed or lost.
func removedError(wholeFrom time.Time, zone *time.Location) error {
	return fmt.Errorf("this is only a part of the period, since the store has removed or lost records of it; they are whole from %s. "+
		"`rollcall gaps` shows lost ones as BadDataLost; `retention`, `max_disk` and the disk's free space decide how long the rest are kept", local(wholeFrom, zone))
}

// checkSummarized returns an error if a report lacks readings that the store once had. With no --from it only says so.
func (s *session) checkSummarized(wholeFrom time.Time, agent config.Agent, q view.Query) error {
	if wholeFrom.IsZero() {
		return nil
	}
	const problem = "readings that the store has lost or removed, and that the summaries do not have"
	if q.From == "" {
		fmt.Fprintf(s.stderr, "The report lacks %s. It is whole from %s.\n", problem, local(wholeFrom, agent.Timezone))
		return nil
	}
	return fmt.Errorf("the report lacks %s; it is whole from %s. `rollcall status` lists the losses", problem, local(wholeFrom, agent.Timezone))
}

// checkSamplesKept returns an error if the store lacks samples of a stretch that it once had.
func checkSamplesKept(reader *store.Reader, run *store.Run, want store.Stretch) error {
	missing, err := reader.Blocks.Missing(run, store.Stretch{First: want.First, End: math.MaxInt64})
	if err != nil || len(missing) == 0 || missing[0].First >= want.End {
		return err
	}
	const problem = "this is only a part of the stretch, since the store has removed or lost samples of it"
	next := missing[len(missing)-1].End
	if !run.Ended.IsZero() && next >= run.Extent {
		return errors.New(problem + ", up to the end of the run")
	}
	return fmt.Errorf("%s; the run is whole from %s %s", problem, view.Rounded(run.Axis.Position(next)), run.Axis.Unit)
}
