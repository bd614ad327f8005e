package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/store"
	"github.com/rollcall-agent/rollcall/agent/internal/view"
)

// removedError ends a command whose period reaches into what the store has removed.
func removedError(wholeFrom time.Time, zone *time.Location) error {
	return fmt.Errorf("this is only a part of the period, since the store has removed records of it; they are whole from %s. "+
		"`retention`, `max_disk` and the disk's free space decide how long records are kept", local(wholeFrom, zone))
}

// checkSamplesKept returns an error if the store lacks samples of a stretch that it once had.
func checkSamplesKept(reader *store.Reader, run *store.Run, want store.Stretch) error {
	missing, err := reader.Missing(run, store.Stretch{First: want.First, End: math.MaxInt64})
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
