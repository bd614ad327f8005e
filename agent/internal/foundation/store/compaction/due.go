package compaction

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// Reading a compacted segment in order costs more, so a segment first waits for those who are about to read it.
const (
	// minAge is for the alerts and for an import, which have no cursor on the disk.
	minAge = time.Minute
	// An output that lacks a segment after maxOutputWait is down or far behind. Its backlog then gains most by being small.
	maxOutputWait = 5 * time.Minute
	// maxHoldWait outlasts two passes of the summaries.
	maxHoldWait = 35 * time.Minute
)

// measureInterval limits how often a compaction measures the folder.
const measureInterval = time.Second

// readers says who has yet to read a segment.
type readers struct {
	held bool
	// lacking has the backlogs that include any of it.
	lacking []seglog.Backlog
}

// isDue reports whether it is time to compact a segment that was closed so long ago.
func isDue(e catalog.Entry, age time.Duration, r readers) bool {
	hasCursor := slices.ContainsFunc(r.lacking, func(b seglog.Backlog) bool { return b.From.Segment == e.ID })
	switch {
	case age < minAge:
		return false
	case r.held || hasCursor:
		return age >= maxHoldWait
	case len(r.lacking) > 0:
		return age >= maxOutputWait
	}
	return true
}

// ownJobs lists the store's segments that are due, oldest first.
func ownJobs(folder *seglog.Folder) []Job {
	entries := slices.DeleteFunc(folder.Catalog.Entries(catalog.Readings), func(e catalog.Entry) bool {
		return e.Open || e.Compacted || e.Count == 0
	})
	if len(entries) == 0 {
		return nil
	}
	backlogs, err := folder.Hooks.Backlogs()
	if err != nil {
		return nil // The outputs report that, and compacting can wait.
	}

	var jobs []Job
	for _, e := range entries {
		held, _ := folder.Holds.Needs(e)
		age := folder.Clock.Now().Sub(e.ClosedAt).Abs()
		if !isDue(e, age, readers{held: held, lacking: seglog.Lacking(backlogs, e)}) {
			continue
		}
		jobs = append(jobs, Job{
			Dir:   folder.Dir,
			Entry: e,
			IsListed: func() bool {
				_, listed := folder.Catalog.Entry(e.Name)
				return listed
			},
			Swap: func(install func() error) error { return folder.SwapCompacted(e.Name, install) },
		})
	}
	return jobs
}

// isBusy reports whether the store has trouble with its disk, or a segment waits for a repair.
func isBusy(folder *seglog.Folder, job Job) bool {
	return folder.Catalog.WriteFailure() != "" ||
		len(folder.Losses.Unreported()) > 0 ||
		slices.Contains(job.Dir.Suspects(), job.Entry.File())
}

// room returns how large the new file may get. It must fit within max_disk, and leave the disk as much as the alert
// asks for, or at least as much as it takes.
func (c *Compactor) room() int64 {
	room := c.folder.Trimmer.RoomForScratch()
	free := datadir.FreeSpace(c.folder.Dir.Path())
	if free < 0 { // The system does not tell.
		return room
	}
	free += c.folder.ScratchBytes()
	return min(room, free-c.folder.Quota.Limits().MinFree, free/2)
}
