// Package compaction rewrites closed segments of readings in the background, so that they take less space. It decides
// which segment is next, sets the pace, and keeps within the room that there is. [readinglog.Compact] does the work.
//
// Start with [Compactor.Run].
package compaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// idleInterval is how often Run looks for work while records come, and retryDelay how long a segment waits after a failure.
	idleInterval = 10 * time.Second
	retryDelay   = 10 * time.Minute
)

var (
	errGivesWay = errors.New("the compaction gives way")
	errNoGain   = errors.New("the segment would not get smaller")
)

// Job is a closed segment that is due, in the store or in a copy of another.
type Job struct {
	Dir   datadir.Dir
	Entry catalog.Entry
	// IsListed reports whether the folder still has the segment.
	IsListed func() bool
	// Swap calls install while nothing else can change the segment, and then notes it as compacted.
	Swap func(install func() error) error
}

func (j Job) path() string { return j.Dir.Path(j.Entry.File()) }

// Compactor compacts the segments of a data folder and of its copies, one at a time. Only SetCopies may be called
// while another method runs.
type Compactor struct {
	folder *seglog.Folder
	copies atomic.Pointer[func() []Job]
	// failed has the time of the last failure of each segment, by its path.
	failed map[string]time.Time
}

// New starts nothing.
func New(folder *seglog.Folder) *Compactor {
	return &Compactor{folder: folder, failed: map[string]time.Time{}}
}

// SetCopies sets what lists the segments that are due in the copies of other stores.
func (c *Compactor) SetCopies(jobs func() []Job) { c.copies.Store(&jobs) }

// Run compacts each segment that becomes due, at a pace that leaves most of a core to others, until ctx ends.
func (c *Compactor) Run(ctx context.Context) {
	for sleep(ctx, idleInterval) {
		_, changed := c.folder.Catalog.Ends()
		p := pacer{resumed: time.Now()}
		err := c.compactDue(ctx, p.rest)
		c.folder.Report("compact a segment", err)
		if !catalog.AwaitChange(ctx, changed) {
			return
		}
	}
}

// CompactDue compacts the segments that are due now, without a rest.
func (c *Compactor) CompactDue(ctx context.Context) error {
	return c.compactDue(ctx, func(context.Context) bool { return true })
}

// restFunc may wait, and reports whether it is time to look for a reason to give way.
type restFunc func(context.Context) bool

func (c *Compactor) compactDue(ctx context.Context, rest restFunc) error {
	var errs []error
	for ctx.Err() == nil {
		job, ok := c.next()
		if !ok {
			break
		}
		err := c.compact(ctx, job, rest)
		if err == nil {
			continue
		}
		c.failed[job.path()] = c.folder.Clock.Now()
		switch {
		case !job.IsListed(), errors.Is(err, errGivesWay), errors.Is(err, sqlite.ErrChanged), sqlite.IsInUse(err):
			// Nothing is wrong, and the segment gets another turn if it is still there.
		case errors.Is(err, readinglog.ErrUnreadable):
			job.Dir.Suspect(job.Entry.File())
		default:
			errs = append(errs, fmt.Errorf("%s: %w", job.path(), err))
		}
	}
	return errors.Join(errs...)
}

// next returns the newest segment that is due, since that will be kept the longest. The copies' come last.
func (c *Compactor) next() (Job, bool) {
	for path, failed := range c.failed {
		if c.folder.Clock.Now().Sub(failed).Abs() >= retryDelay {
			delete(c.failed, path)
		}
	}
	var jobs []Job
	if copies := c.copies.Load(); copies != nil {
		jobs = (*copies)()
	}
	jobs = append(jobs, ownJobs(c.folder)...)
	if len(jobs) == 0 {
		return Job{}, false
	}

	room := c.room()
	for _, job := range slices.Backward(jobs) {
		if _, failed := c.failed[job.path()]; !failed && job.Entry.Bytes <= room && !isBusy(c.folder, job) {
			return job, true
		}
	}
	return Job{}, false
}

// compact rewrites one segment. A crash leaves either the old file or the new one, and perhaps a draft.
func (c *Compactor) compact(ctx context.Context, job Job, rest restFunc) error {
	c.folder.SetScratchFile(sqlite.RewritePath(job.path()))
	defer c.folder.SetScratchFile("")
	rewrite, err := sqlite.BeginRewrite(job.path())
	if err != nil {
		return err
	}
	defer rewrite.Discard()

	err = readinglog.Compact(job.Dir, job.Entry, rewrite.DB, c.pauseFor(ctx, job, rewrite, rest))
	if err == nil {
		err = checkGain(job, rewrite)
	}
	if errors.Is(err, errNoGain) || errors.Is(err, readinglog.ErrCompacted) {
		return job.Swap(func() error { return nil })
	}
	if err != nil {
		return err
	}
	if err := rewrite.Finish(); err != nil {
		return err
	}
	// Windows refuses the swap for as long as a reader has the old file open.
	return sqlite.RetryWhileInUse(func() error { return job.Swap(rewrite.Install) })
}

func checkGain(job Job, rewrite *sqlite.Rewrite) error {
	size, err := rewrite.Grow()
	if err == nil && size >= job.Entry.Bytes {
		return errNoGain
	}
	return err
}

// pauseFor returns what a compaction calls between its steps.
func (c *Compactor) pauseFor(ctx context.Context, job Job, rewrite *sqlite.Rewrite, rest restFunc) func() error {
	var measured time.Time
	return func() error {
		if rested := rest(ctx); !rested || ctx.Err() != nil {
			return ctx.Err()
		}
		if err := checkGain(job, rewrite); err != nil {
			return err
		}
		if !job.IsListed() {
			return errGivesWay
		}
		if time.Since(measured) < measureInterval {
			return nil
		}
		measured = time.Now()
		if isBusy(c.folder, job) || c.room() < job.Entry.Bytes {
			return errGivesWay
		}
		return nil
	}
}
