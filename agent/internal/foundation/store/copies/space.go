package copies

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

const (
	// By default, the readings of all copies take at most max_disk divided by budgetDivisor.
	budgetDivisor = 4
	// Copies stop growing when the disk has less free than half of the alert's threshold, or than maxMinFree if that is
	// less. What is left is for the member's own backlog.
	maxMinFree = 100 << 20
)

// ErrNoRoom reports that a copy must wait, since the disk's last free space is left to the member's own store.
var ErrNoRoom = errors.New("the disk is too full for a copy of another store")

// canRemove reports whether a segment is in the ledger and in the summaries, and no later revision needs it. The last
// one always stays, since it tells where the copy ends, and has the roll.
func (r *replica) canRemove(e catalog.Entry) bool {
	isLast := e.ID == r.contents.Highest[catalog.Readings]
	isNeeded := e.Overlaps(r.revised.pending(r.summarized))
	return !isLast && !isNeeded && e.ID < r.inLedger.Segment && e.ID < r.summarized.Segment
}

// expire takes a segment off a replica's catalog. The caller holds the replica's lock.
func expire(r *replica, e catalog.Entry) {
	r.contents.Expire(e)
	if !e.Empty() && !isLost(&r.contents, e) && r.contents.Copy.TrimmedTo.Before(e.End()) {
		r.contents.Copy.TrimmedTo = e.End()
		noteLackingBacklog(r)
	}
}

// noteLackingBacklog works out whether an output needs readings that a replica has removed. The caller holds the
// replica's lock.
func noteLackingBacklog(r *replica) {
	r.contents.Copy.LacksBacklog = slices.ContainsFunc(r.backlogs, func(b seglog.Backlog) bool {
		return b.Series == catalog.Readings && b.From.Before(b.End) && b.From.Before(r.contents.Copy.TrimmedTo)
	})
}

// removeSegment takes a segment off the catalog first, so that no reader takes it for lost. On a full disk that save
// can fail, and is then done in the space that the segment frees.
func (r *replica) removeSegment(e catalog.Entry) error {
	expire(r, e)
	saveErr := r.saveCatalog()
	if err := sqlite.Remove(r.dir.Path(e.File())); err != nil {
		return err
	}
	if saveErr != nil {
		return r.saveCatalog()
	}
	return nil
}

// usage is what a replica's readings take.
type usage struct {
	replica *replica
	bytes   int64
	// oldest is the segment that goes next, if removable says that it can go now.
	oldest    catalog.Entry
	removable bool
	// waiting says that it could go after an update of the ledger and the summaries.
	waiting bool
	// undelivered says that an output of the store lacks some of it.
	undelivered bool
}

func (r *replica) usage() usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	u := usage{replica: r}
	for _, e := range r.contents.Segments {
		u.bytes += e.Bytes
		if e.Open {
			path := r.dir.Path(e.File())
			u.bytes += max(0, datadir.FileSize(path)) + max(0, datadir.FileSize(path+sqlite.WALSuffix))
		}
	}
	if len(r.contents.Segments) > 1 && !r.closed {
		u.oldest = r.contents.Segments[0]
		u.removable = r.canRemove(u.oldest)
		u.waiting = !u.removable
		u.undelivered = len(seglog.Lacking(r.backlogs, u.oldest)) > 0
	}
	return u
}

// isLost reports whether the store has replaced a segment's records with outages, when max_disk forced them out.
func isLost(c *catalog.Contents, e catalog.Entry) bool {
	return slices.ContainsFunc(c.Losses, func(loss catalog.LossEntry) bool {
		return loss.Segment == nil && loss.Records > 0 && loss.File == e.File()
	})
}

// lostSegments returns the segments that are lost, but for the last. A copy that kept them would have two records for
// their slots.
func (r *replica) lostSegments() []catalog.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lost []catalog.Entry
	for i, e := range r.contents.Segments {
		if i < len(r.contents.Segments)-1 && isLost(&r.contents, e) {
			lost = append(lost, e)
		}
	}
	return lost
}

// removeIfSummarized removes a segment, if it is still listed and can go.
func (r *replica) removeIfSummarized(e catalog.Entry) error {
	return r.with(func() error {
		if r.contents.Find(e.Name) == nil || !r.canRemove(e) {
			return nil
		}
		return r.removeSegment(e)
	})
}

// space shares the disk between the copies and the member's own store.
type space struct {
	folder *seglog.Folder
	budget func() int64 // or nil
}

// allowed returns the bytes that the copies' readings may take, given what they take now.
func (s space) allowed(used int64) int64 {
	limits := s.folder.Quota.Limits()
	allowed := limits.MaxDisk / budgetDivisor
	if s.budget != nil {
		allowed = s.budget()
	}
	if free := datadir.FreeSpace(s.folder.Dir.Path()); free >= 0 {
		allowed = min(allowed, used+free-limits.Reserve())
	}
	return max(0, allowed)
}

// checkRoom returns ErrNoRoom if the copies must not grow, even without the readings that they can remove.
func (s space) checkRoom(replicas []*replica) error {
	minFree := min(maxMinFree, s.folder.Quota.Limits().MinFree/2)
	for {
		free := datadir.FreeSpace(s.folder.Dir.Path())
		if free < 0 || free >= minFree {
			return nil
		}
		if removed := removeOne(replicas); !removed {
			return ErrNoRoom
		}
	}
}

func totalBytes(replicas []*replica) int64 {
	var total int64
	for _, r := range replicas {
		total += r.usage().bytes
	}
	return total
}

// removableBytes returns the size of the readings that the replicas could give up now.
func removableBytes(replicas []*replica) int64 {
	var total int64
	for _, r := range replicas {
		r.mu.Lock()
		for _, e := range r.contents.Segments {
			if !r.canRemove(e) {
				break
			}
			total += e.Bytes
		}
		r.mu.Unlock()
	}
	return total
}

// trim removes readings until the replicas are within their part of the budget, which is one in so many. It reports
// whether they then are.
func (s space) trim(replicas []*replica, parts int64) bool {
	for {
		used := totalBytes(replicas)
		if used <= s.allowed(used)/parts {
			return true
		}
		if removed := removeOne(replicas); !removed {
			return false
		}
	}
}

// updateAndTrim is trim, with an update of the replica r if its readings cannot go without one.
func (s space) updateAndTrim(ctx context.Context, r *replica, replicas []*replica, parts int64) error {
	if fits := s.trim(replicas, parts); fits || !r.usage().waiting {
		return nil
	}
	if err := update(ctx, r, s.folder.Clock.Now()); err != nil {
		return err
	}
	s.trim(replicas, parts)
	return nil
}

// removeOne removes the oldest segment of the largest replica, and reports whether it could. Segments that an output
// lacks go last.
func removeOne(replicas []*replica) bool {
	var delivered, undelivered []usage
	for _, r := range replicas {
		u := r.usage()
		switch {
		case !u.removable:
		case u.undelivered:
			undelivered = append(undelivered, u)
		default:
			delivered = append(delivered, u)
		}
	}
	largestFirst := func(a, b usage) int { return cmp.Compare(b.bytes, a.bytes) }
	slices.SortFunc(delivered, largestFirst)
	slices.SortFunc(undelivered, largestFirst)

	for _, u := range slices.Concat(delivered, undelivered) {
		// A replica that fails here fails in its next transfer too, which tells the caller.
		if err := u.replica.removeIfSummarized(u.oldest); err == nil {
			return true
		}
	}
	return false
}
