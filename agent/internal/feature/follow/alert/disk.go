package alert

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
)

const (
	// The alert fires when a backlog takes backlogHigh of its room in max_disk, and resolves below backlogLow.
	backlogHigh = 0.7
	backlogLow  = 0.5
	// It also fires when an output is behind and the room lasts less than minEndurance, since a small room can go from
	// empty to full between two checks.
	minEndurance = time.Minute
	// While the output is behind, it resolves only at safeEndurance, since the forecast jumps whenever a file shrinks.
	safeEndurance = 5 * time.Minute
	// summariesPatience is how long the summaries may take to read what is about to be removed.
	summariesPatience = CheckInterval

	// The disk is measured checksPerEndurance times within the time that it would last, and at least every
	// backlogCheckInterval.
	checksPerEndurance   = 16
	backlogCheckInterval = time.Minute
)

var (
	backlogKey   = Key{Name: config.DiskNearlyFull, Subject: "max_disk"}
	summariesKey = Key{Name: config.DiskNearlyFull, Subject: "summaries"}
)

// diskChecker raises the alerts about what takes the room in max_disk.
type diskChecker struct {
	board *Board
	store *store.Store

	checked time.Time
	pause   time.Duration // from then until the next measurement
	// ends has where the largest backlogs of readings and of streams ended then.
	ends [2]store.Position
	// awaitedSince is when the store was first seen to wait for the summaries, if it still does.
	awaitedSince time.Time
}

// check takes hasStreams, since a run can begin at any time and fill its share fast.
func (d *diskChecker) check(outputs []Output, hasStreams bool, now time.Time) error {
	d.checkHistory(d.store.Reader().History())
	if now.Sub(d.checked).Abs() < d.pause && !hasStreams {
		return nil
	}
	forecasts, err := d.store.Forecast()
	if err != nil {
		return err
	}
	d.checked = now
	d.pause = min(backlogCheckInterval, forecasts.Readings.Endurance/checksPerEndurance)
	d.checkBacklogs([]store.Forecast{forecasts.Readings, forecasts.Streams}, outputs)
	d.checkSummaries(forecasts.Readings, now)
	return nil
}

// checkBacklogs warns before max_disk removes records that an output still lacks. An output that keeps pace raises no
// alert, however little room there is.
func (d *diskChecker) checkBacklogs(forecasts []store.Forecast, outputs []Output) {
	previousEnds := d.ends
	for i, f := range forecasts {
		d.ends[i] = f.End
	}
	hasRoom := true
	for i, f := range forecasts {
		isFailing := slices.ContainsFunc(outputs, func(o Output) bool { return o.Name == f.Output && o.Failure != "" })
		lags := f.Behind || isFailing || f.From.Before(previousEnds[i])
		if f.Backlog == 0 || !lags {
			continue
		}
		share := float64(f.Backlog) / float64(f.Backlog+f.Spare)
		endsWithin := func(d time.Duration) bool { return f.BytesPerSecond > 0 && f.Endurance < d }
		summary := describeBacklog(f, share)
		d.board.restate(backlogKey, summary)
		if share >= backlogHigh || (f.Behind || isFailing) && endsWithin(minEndurance) {
			d.board.Raise(Alert{Key: backlogKey, Severity: Critical, Summary: summary})
			return
		}
		hasRoom = hasRoom && share < backlogLow && !endsWithin(safeEndurance)
	}
	if hasRoom {
		d.board.Resolve(backlogKey, "every backlog has room in max_disk again")
	}
}

// checkSummaries warns before max_disk removes readings that are not summarized.
func (d *diskChecker) checkSummaries(f store.Forecast, now time.Time) {
	if !f.AwaitsSummaries {
		d.awaitedSince = time.Time{}
		d.board.Resolve(summariesKey, "the summaries have caught up")
		return
	}
	if d.awaitedSince.IsZero() {
		d.awaitedSince = now
	}
	if now.Sub(d.awaitedSince).Abs() >= summariesPatience {
		d.board.Raise(Alert{Key: summariesKey, Severity: Critical, Summary: "the summaries are behind, and max_disk " +
			"will soon remove readings that they need, so reports would lack them; raise max_disk"})
	}
}

func describeBacklog(f store.Forecast, share float64) string {
	when := "at the limit its oldest records are lost"
	if f.BytesPerSecond > 0 {
		when = fmt.Sprintf("its oldest records may be lost in %v", f.Endurance.Truncate(time.Second))
	}
	return fmt.Sprintf("the backlog of output %s takes %.0f %% of its room in max_disk; %s", f.Output, 100*share, when)
}

// checkHistory gives notice before history gets coarser, and says when it cannot.
func (d *diskChecker) checkHistory(state store.HistoryState) {
	size := fmt.Sprintf("history takes %s, and its share of max_disk is %s",
		humanize.Bytes(uint64(state.Bytes)), humanize.Bytes(uint64(state.Share)))
	a := Alert{Key: Key{Name: config.HistoryFull}, Severity: Warning}
	switch {
	case state.Exhausted:
		a.Subject = "exhausted"
		a.Severity = Critical
		a.Summary = size + "; it cannot get coarser, so the data folder may outgrow max_disk; raise max_disk"
	case state.Pending != 0:
		const hoursPerDay = 24
		a.Subject = fmt.Sprintf("level %d", state.Pending)
		days := max(1, math.Ceil(state.NoticeLeft().Hours()/hoursPerDay))
		a.Summary = fmt.Sprintf("%s; unless max_disk is raised within %.0f days, its oldest days give up %s",
			size, days, state.Pending.Loses())
		if state.Pending == aging.Counters {
			a.Severity = Critical
		}
	}

	// Each level is an alert of its own, so that each is told.
	d.board.withdraw("is over: "+size, func(firing Alert) bool {
		return firing.Name == config.HistoryFull && firing.Subject != a.Subject
	})
	if a.Summary != "" {
		d.board.Raise(a)
	}
}
