package history

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// MergeRequest names a stopped data folder, and says how it is read.
type MergeRequest struct {
	// Dir is an absolute path.
	Dir string
	// Site is the one that the folder must be of.
	Site      string
	Summaries copies.Summaries
	// Report is told how many bytes have been copied, and about how many there are.
	Report func(done, total int64)
}

// MergedStore is one of the stores of a folder that has been merged.
type MergedStore struct {
	Store string `json:"store"`
	// Member is empty if the folder does not say whose store it is.
	Member string `json:"member"`
	// Through is the time up to which this member now has its records.
	Through time.Time `json:"through"`
	// Added is false if this member had all of its records already.
	Added bool `json:"added"`
	// Backlogs has the number of records that the store had yet to deliver, by output.
	Backlogs map[string]int64 `json:"backlogs,omitempty"`
	// Trimmed and LacksBacklog are those of [copies.Info], unless the folder lacks those readings too.
	Trimmed      bool `json:"trimmed,omitempty"`
	LacksBacklog bool `json:"lacks_backlog,omitempty"`
}

// Merge copies the store of a stopped data folder into this member's, and the copies which that folder holds too. It
// changes nothing in that folder. With an error, it returns the stores that have been merged so far. A folder that must
// not be merged gives a [Refusal].
func (k *Keeper) Merge(ctx context.Context, request MergeRequest) ([]MergedStore, error) {
	sources, err := openSources(request, k.options.DataDir, k.options.Copies.Own().Store)
	defer sources.close()
	if err != nil {
		return nil, err
	}
	defer k.wake()

	var merged []MergedStore
	var done, total int64
	for _, source := range sources.list {
		total += source.size
	}
	// A damaged store must not keep the folder's other ones out.
	failures := sources.failures
	for _, source := range sources.list {
		before := sizeOfCopies(k.options.DataDir)
		report := func() { request.Report(done+min(source.size, max(0, sizeOfCopies(k.options.DataDir)-before)), total) }
		result, err := k.mergeStore(ctx, source.folder, report)
		if ctx.Err() != nil {
			return merged, ctx.Err()
		}
		done += source.size
		if err != nil {
			failures = append(failures, fmt.Errorf("merging %s: %w", source.dir, err))
			continue
		}
		merged = append(merged, result)
	}
	return merged, errors.Join(failures...)
}

// sizeOfCopies returns the bytes of a data folder's copies, whole or not. It only serves to show progress, so it passes
// over what cannot be read.
func sizeOfCopies(dataDir string) int64 {
	dir := datadir.Dir(dataDir)
	folders, _ := os.ReadDir(dir.Path(datadir.CopiesDir))
	var size int64
	for _, folder := range folders {
		size += datadir.Dir(dir.Path(datadir.CopiesDir, folder.Name())).Size()
	}
	return size
}

func (k *Keeper) mergeStore(ctx context.Context, folder *copies.Folder, report func()) (MergedStore, error) {
	source := folder.Info()
	t, err := k.puller.lock(ctx, source.Store)
	if err != nil {
		return MergedStore{}, err
	}
	defer t.unlock()

	before, had := findCopy(k.options.Copies.List(), source.Store)
	if err := k.pullFolder(ctx, folder, report); err != nil {
		return MergedStore{}, err
	}
	if err := k.options.Copies.Settle(ctx, source.Store); err != nil {
		return MergedStore{}, err
	}

	after, _ := findCopy(k.options.Copies.List(), source.Store)
	merged := MergedStore{
		Store:        source.Store,
		Member:       source.Member,
		Through:      after.Through.UTC(),
		Added:        !had || after.Compare(before) != 0,
		Trimmed:      after.Trimmed && !source.Trimmed,
		LacksBacklog: after.LacksBacklog && !source.LacksBacklog,
	}
	merged.Backlogs, err = readBacklogs(k.options.DataDir, source.Store)
	return merged, err
}

// pullFolder takes pieces until the copy has all of a folder's store. The caller has locked the copy.
func (k *Keeper) pullFolder(ctx context.Context, folder *copies.Folder, report func()) error {
	id := folder.Info().Store
	for {
		result, err := k.stepFromFolder(ctx, folder)
		k.puller.logResult(id, result)
		if err != nil && !k.puller.has(id) {
			// No other member could finish this seed, so it would take up the disk for good.
			return errors.Join(err, k.options.Copies.Remove(id))
		}
		if err != nil {
			return err
		}
		if result.CaughtUp {
			k.puller.noteCaughtUp(id)
			return nil
		}
		report()
	}
}

func (k *Keeper) stepFromFolder(ctx context.Context, folder *copies.Folder) (copies.Result, error) {
	if err := ctx.Err(); err != nil {
		return copies.Result{}, err
	}
	request, err := k.options.Copies.Next(folder.Info().Store)
	if err != nil {
		return copies.Result{}, err
	}
	piece, err := folder.Answer(ctx, request)
	if err != nil {
		return copies.Result{}, err
	}
	return k.options.Copies.Apply(ctx, request, piece)
}

// readBacklogs returns, by output, how many records the store of a copy had yet to deliver.
func readBacklogs(dataDir, id string) (map[string]int64, error) {
	dir, err := copies.Dir(dataDir, id)
	if err != nil {
		return nil, err
	}
	reader, err := store.OpenReader(dir)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	outputs, err := reader.Outputs.Progress()
	backlogs := map[string]int64{}
	for _, output := range outputs {
		if output.Backlog > 0 {
			backlogs[output.Output] = output.Backlog
		}
	}
	return backlogs, err
}
