// Package backfill fills gaps from the logs that devices keep, in the idle time of
// their links. It decides which slots to try, reads the log, and makes sure that the
// log's clock can be believed. Package revise then stores the values.
//
// Start reading at [Backfill.Run].
package backfill

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// scanInterval is how often the ledger is searched for gaps.
	scanInterval = 2 * time.Second
	// slotsPerWalk bounds what a restart or a failure can cost.
	slotsPerWalk = 1000
)

// Device is a device that keeps a log.
type Device struct {
	Source *sdk.Source
	// Logged is the points that the log holds.
	Logged []int
	// Tolerance, unless 0, is how far a record may be from the slot that it fills.
	Tolerance time.Duration
	// ReadPage waits until the device's link is idle, and reads the next records in that time.
	ReadPage func(ctx context.Context, request host.LogRequest) (host.LogPage, error)
}

// ErrNotTried is what ReadPage returns when the link has no idle time. It does not count towards max_attempts.
var ErrNotTried = errors.New("its link has no idle time")

// NotTried returns an error with the text of err that also matches [ErrNotTried], and so costs no attempt.
func NotTried(err error) error { return notTriedError{error: err} }

type notTriedError struct{ error }

func (notTriedError) Is(target error) bool { return target == ErrNotTried }

// Backfill is set up through its fields, and then opened.
type Backfill struct {
	Reviser  *revise.Reviser
	Progress Progress
	Devices  []Device
	// Rate is how many records are read in a second, from all logs together.
	Rate   int
	Policy revise.Policy
	Zone   *time.Location
	Log    *slog.Logger
	// Recent is told of each gap that Run fills.
	Recent *RecentFills
	// Offline is set for a command that runs without an agent.
	Offline bool

	file   *store.File
	reader *logReader
	idle   map[ledger.Key]idleDevice
	// fastLogs has a fastLog for each source whose log has shown a record from the future.
	fastLogs sync.Map
}

// Open loads the progress that is in the data folder. Fetch works even if Open fails.
func (b *Backfill) Open() error {
	b.reader = newLogReader(b.Rate, b.Zone)
	b.idle = map[ledger.Key]idleDevice{}

	file, err := b.Reviser.Store.OpenFile(Schema)
	b.file = file
	if err != nil {
		return err
	}
	if err := b.resetProgress(); err != nil {
		return fmt.Errorf("writing to %s: %w", Schema.File, err)
	}
	return b.file.Do(b.Progress.load)
}

// resetProgress brings the file in line with a start or a reload.
func (b *Backfill) resetProgress() error {
	if err := saveLoggedPoints(b.file, b.Devices); err != nil {
		return err
	}
	if b.Offline {
		return nil
	}
	return deleteRefusedAttempts(b.file)
}

// Close closes the file of progress.
func (b *Backfill) Close() { b.file.Close() }

// Run fills the gaps within the window until ctx ends. Devices take turns, each
// with its oldest gap, which its log will overwrite first.
func (b *Backfill) Run(ctx context.Context) {
	if len(b.Devices) == 0 || b.Progress.Window <= 0 {
		return
	}

	failing := map[*sdk.Source]bool{}
	for ctx.Err() == nil {
		progressed := false
		for _, device := range b.Devices {
			tried, err := b.fillOldestGap(ctx, device)
			if ctx.Err() != nil {
				return
			}

			source := device.Source
			if err != nil && !failing[source] {
				b.Log.Warn("cannot fill a gap from the device's log",
					"input", source.Input, "device", source.Device, "error", err)
			}
			if tried || err != nil {
				failing[source] = err != nil
			}
			if tried && err == nil {
				progressed = true
			}
		}
		if !progressed {
			sleep(ctx, scanInterval)
		}
	}
}

// IsUnanswered reports whether a device gave no answer in a run, because it was silent or was not asked.
func IsUnanswered(run ledger.Run) bool {
	notAsked := run.Quality.IsAgentFailure() && run.Quality != sdk.BadDataLost
	return run.Quality.IsSilent() || notAsked
}

// fillOldestGap walks the log once, for the device's oldest slots that are due.
func (b *Backfill) fillOldestGap(ctx context.Context, device Device) (tried bool, err error) {
	key := ledger.KeyOf(device.Source)
	now := b.Reviser.Clock.Now()
	changes, err := changesOf(b, key)
	if err != nil || b.idle[key].holds(changes, now) {
		return false, err
	}
	history, err := b.Reviser.History(key, now.Add(-b.Progress.Window), now)
	if err != nil {
		return false, err
	}
	due := b.Progress.dueRuns(key, history, now)
	if len(due) == 0 {
		b.idle[key] = idleDevice{changes: changes, since: now, until: b.Progress.idleAfter(key, history.Runs, now)}
		return false, nil
	}

	from := due[0].From
	to := due[len(due)-1].To
	due = b.withoutFilledElsewhere(key, due)
	if len(due) == 0 {
		return true, b.Progress.saveAttempt(b.file, key, attempt{from: from, to: to, at: now})
	}

	isDue := func(slot time.Time) bool {
		_, ok := revise.History{Runs: due}.RunAt(slot)
		return ok
	}
	readings, readErr := b.readSlots(ctx, walk{device: device, history: history, from: from, to: to, wants: isDue})
	if err := b.storeFill(key, readings, from, to); err != nil {
		return true, errors.Join(readErr, err)
	}
	if ctx.Err() != nil || errors.Is(readErr, ErrNotTried) {
		return true, readErr
	}

	finished := attempt{from: from, to: to, at: b.Reviser.Clock.Now(), refused: isWrongLog(readErr)}
	err = b.Progress.saveAttempt(b.file, key, finished)
	return true, errors.Join(readErr, err)
}

// storeFill offers the readings for a gap, and reports the values that were added.
func (b *Backfill) storeFill(key ledger.Key, readings []*sdk.Reading, from, to time.Time) error {
	var tally revise.Tally
	offer := revise.Offer{Readings: readings, Flag: sdk.Backfilled, Policy: b.Policy, AsShown: true}
	err := b.Reviser.Revise(offer, &tally)

	// Some values may have been stored before an error.
	if tally.Added > 0 {
		b.Log.Info("filled a gap from the device's log",
			"input", key.Input, "device", key.Device, "from", from, "to", to, "values", tally.Added)
		b.Recent.add(Filled{Input: key.Input, Device: key.Device, Time: b.Reviser.Clock.Now().UTC(), Values: tally.Added})
	}
	return err
}

// withoutFilledElsewhere returns the slots of some runs that no other store is known to have Good.
func (b *Backfill) withoutFilledElsewhere(key ledger.Key, runs []ledger.Run) []ledger.Run {
	held, err := b.Reviser.OtherAgents.Runs([]ledger.Key{key}, runs[0].From, runs[len(runs)-1].To, false)
	if err != nil {
		return runs
	}
	return withoutGood(runs, held[key])
}

// withoutGood returns the slots of some runs that none of the others, which can be folded, has Good.
func withoutGood(runs, others []ledger.Run) []ledger.Run {
	for _, folded := range others {
		for other := range folded.Unfold() {
			if other.Quality == sdk.Good {
				runs = withoutPeriod(runs, other.From, other.To)
			}
		}
	}
	return runs
}

// withoutPeriod returns the slots of some runs that do not start in [from, to).
func withoutPeriod(runs []ledger.Run, from, to time.Time) []ledger.Run {
	var left []ledger.Run
	for _, run := range runs {
		for _, part := range []ledger.Run{run.Within(run.From, from), run.Within(to, run.To)} {
			if part.Slots() > 0 {
				left = append(left, part)
			}
		}
	}
	return left
}
