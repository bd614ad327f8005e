package aging

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// growthHours is over how many hours the fastest growth of history is remembered.
const growthHours = 24

// Entry is a part of history, as the driver knows it.
type Entry struct {
	Part
	// Name is that of its file, within the data folder.
	Name string
	// OfCopy says that it belongs to the copy of another store.
	OfCopy bool
}

// Host is what a driver needs of the store.
type Host struct {
	// Save keeps the state. It must be on disk at the return if durably is set.
	Save func(state State, durably bool) error
	// Announce tells the user that history is about to be brought to a level for the first time. A crash can repeat it.
	Announce func(Level, State) error
}

// Driver coarsens history while it is over its target, which is a little below its share. Only Growth is safe for concurrent use.
//
// Coarsening cannot be undone, so no passing state may set it off. The driver goes by the size of rows and not of
// files, waits for migrations, gives notice, and counts time only while it runs.
type Driver struct {
	Host Host
	// MaxTick replaces the hour of running time that is counted at most between two rounds, if it is longer.
	MaxTick time.Duration

	lastRound time.Time
	// hourBytes is history's size when the present hour of running time began, and hourAge the time since.
	hourBytes int64
	hourAge   time.Duration

	mu     sync.Mutex
	growth []float64 // bytes a second, in each of the last hours
}

// Round measures history, and coarsens it until it fits its target. Call it at least once an hour.
func (d *Driver) Round(ctx context.Context, state State, parts []Entry, share int64, now time.Time) error {
	var elapsed time.Duration
	if !d.lastRound.IsZero() {
		elapsed = min(max(0, now.Sub(d.lastRound)), max(maxTick, d.MaxTick))
	}
	d.lastRound = now
	state.tick(now, elapsed)
	if share != state.Share { // A mistyped max_disk gets the whole notice.
		state.Share = share
		state.endWait()
	}

	r := round{host: d.Host, state: state, parts: parts, before: state.fineFrom(now)}
	err := r.measure()
	if err == nil {
		if state.Bytes > 0 {
			r.state.Gains[0] += r.state.Bytes - state.Bytes
		}
		d.noteGrowth(r.state.Bytes, elapsed)
		err = r.coarsen(ctx)
	}
	d.hourBytes -= r.freed
	return errors.Join(err, d.Host.Save(r.state, false))
}

func (d *Driver) noteGrowth(bytes int64, elapsed time.Duration) {
	if d.hourBytes == 0 {
		d.hourBytes = bytes
		return
	}
	d.hourAge += elapsed
	if d.hourAge < time.Hour {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.growth = append(d.growth, float64(max(0, bytes-d.hourBytes))/d.hourAge.Seconds())
	d.growth = d.growth[max(0, len(d.growth)-growthHours):]
	d.hourBytes = bytes
	d.hourAge = 0
}

// Growth returns the bytes a second by which history grew in its fastest hour of late, once an hour has been measured.
func (d *Driver) Growth() (bytesPerSecond float64, measured bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.growth) == 0 {
		return 0, false
	}
	return slices.Max(d.growth), true
}

// round is one call of [Driver.Round].
type round struct {
	host   Host
	state  State
	parts  []Entry
	before time.Time

	migrating bool
	freed     int64
}

func (r *round) measure() error {
	var total int64
	r.migrating = false
	for _, part := range r.parts {
		bytes, migrating, err := part.Size()
		if err != nil {
			return fmt.Errorf("measuring %s: %w", part.Name, err)
		}
		total += bytes
		r.migrating = r.migrating || migrating
	}
	r.state.Bytes = total
	return nil
}

func (r *round) isOver() bool { return r.state.Bytes > r.state.target() && !r.migrating }

func (r *round) coarsen(ctx context.Context) error {
	if r.isOver() && r.before.IsZero() { // The agent has not run for long enough to know what is old.
		r.state.Pending = max(r.state.Pending, Hours)
		return nil
	}
	for level := Hours; level <= Counters && r.isOver(); level++ {
		waiting, err := r.coarsenTo(ctx, level)
		if err != nil || waiting {
			return err
		}
	}
	if r.migrating {
		r.state.endWait()
		return nil
	}
	r.state.settle()
	return nil
}

// coarsenTo takes steps at one level until history fits, or no part has any more to give, or the level has to wait.
func (r *round) coarsenTo(ctx context.Context, level Level) (waiting bool, err error) {
	parts := slices.Clone(r.parts)
	for r.isOver() {
		next, err := oldest(parts, level, r.before)
		if err != nil || next < 0 {
			return false, err
		}
		if waiting := r.state.await(level); waiting {
			return true, nil
		}
		took, err := r.step(ctx, parts[next], level)
		if err != nil {
			return false, fmt.Errorf("coarsening %s: %w", parts[next].Name, err)
		}
		if !took {
			parts = slices.Delete(parts, next, next+1)
		}
	}
	return false, nil
}

// oldest returns the index of the part with the oldest history that is finer than a level and begins before a time,
// or -1.
func oldest(parts []Entry, level Level, before time.Time) (int, error) {
	found := -1
	for i, part := range parts {
		start, err := part.Oldest(level)
		if err != nil {
			return -1, fmt.Errorf("reading %s: %w", part.Name, err)
		}
		if !start.IsZero() && start.Before(before) {
			found = i
			before = start
		}
	}
	return found, nil
}

// step reports whether the part had anything to give.
func (r *round) step(ctx context.Context, part Entry, level Level) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if level > r.state.Reached {
		if err := r.host.Announce(level, r.state); err != nil {
			return false, err
		}
		r.state.Reached = level
		if err := r.host.Save(r.state, true); err != nil {
			return false, err
		}
	}
	until, err := part.Coarsen(ctx, level, r.before)
	if err != nil || until.IsZero() {
		return false, err
	}
	if !part.OfCopy && until.After(r.state.CoarseUntil[level-1]) {
		r.state.CoarseUntil[level-1] = until.UTC()
	}

	bytes := r.state.Bytes
	if err := r.measure(); err != nil {
		return false, err
	}
	r.freed += bytes - r.state.Bytes
	return true, r.host.Save(r.state, false)
}
