package copies

import (
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/compaction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// compactionJobs lists the copies' segments that are due for compaction.
func (s *Set) compactionJobs() []compaction.Job {
	var jobs []compaction.Job
	for _, r := range s.replicas() {
		for _, e := range uncompactedSegments(r) {
			jobs = append(jobs, compaction.Job{
				Dir:      r.dir,
				Entry:    e,
				IsListed: func() bool { return listsSegment(r, e.Name) },
				Swap:     func(install func() error) error { return swapCompacted(r, e.Name, install) },
			})
		}
	}
	return jobs
}

// uncompactedSegments leaves out those that the copy's ledger or summaries have yet to read.
func uncompactedSegments(r *replica) []catalog.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || !r.loaded {
		return nil
	}
	var entries []catalog.Entry
	for _, e := range r.contents.Segments {
		isRead := !r.inLedger.Before(e.End()) && !r.summarized.Before(e.End())
		if !e.Open && !e.Compacted && e.Count > 0 && isRead {
			entries = append(entries, e)
		}
	}
	return entries
}

func listsSegment(r *replica, name catalog.Name) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.closed && r.contents.Find(name) != nil
}

// swapCompacted needs no lock on the folder, since a replica is closed before its folder is moved.
func swapCompacted(r *replica, name catalog.Name, install func() error) error {
	return r.with(func() error {
		if r.contents.Find(name) == nil {
			return sqlite.ErrChanged
		}
		if err := install(); err != nil {
			return err
		}
		if err := sqlite.SyncFolder(r.dir.Path(datadir.ReadingsDir)); err != nil {
			return err
		}
		r.contents.NoteCompacted(name, datadir.FileSize(r.dir.Path(name.File())))
		return r.saveCatalog()
	})
}
