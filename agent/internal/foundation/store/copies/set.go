package copies

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// Options is what a Set works with.
type Options struct {
	// Member is the name of this member.
	Member    string
	Summaries Summaries
	// Budget returns the bytes that the readings of all copies may take together. If it is nil, that is a quarter of
	// the store's max_disk.
	Budget func() int64
}

// Set is the copies in a running agent's data folder, and the source of that agent's own store. It is safe for
// concurrent use.
type Set struct {
	folder    *seglog.Folder
	summaries Summaries
	space     space
	ownID     string
	member    string
	own       *source
	// received is the size of the pieces since the folder was last measured.
	received atomic.Int64

	// mu is held only briefly. An entry stays in the map once it is there, so that its locks stay the same.
	mu      sync.Mutex
	entries map[string]*entry
	closed  bool
}

// Open opens the copies beside a store. A copy that is damaged is listed as such, and is no error.
func Open(own *store.Store, o Options) (*Set, error) {
	folder := store.FolderOf(own)
	s := &Set{
		folder:    folder,
		summaries: o.Summaries,
		space:     space{folder: folder, budget: o.Budget},
		ownID:     deriveID(folder.Catalog.StoreID(), o.Member),
		member:    o.Member,
		entries:   map[string]*entry{},
	}
	s.own = &source{view: s.ownView, running: true, summaries: o.Summaries}
	s.own.snapshots.holds = folder.Holds

	removeUnfinished(folder.Dir)
	ids, err := folder.Dir.Copies()
	if err != nil {
		return nil, fmt.Errorf("listing the copies: %w", err)
	}
	for _, id := range ids {
		// There is nothing to change, but this completes a replacement that a crash has interrupted.
		err := s.entry(id).changeFolder(s.summaries, func() error { return nil })
		folder.Report("tidy the copy of "+id, err)
	}
	folder.SetCopies(&seglog.Copies{
		Trim:      s.freeSpace,
		Removable: func() int64 { return removableBytes(s.replicas()) },
		History:   s.history,
	})
	own.Compactor.SetCopies(s.compactionJobs)
	if err := folder.WithRoom(func() error { return claim(folder.Dir, o.Member) }); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// claim notes whose folder this is, and makes the folder for the copies.
func claim(dir datadir.Dir, member string) error {
	var file memberFile
	err := datadir.ReadJSON(dir.Path(datadir.MemberFile), &file)
	if err == nil && file.Member == member && datadir.Exists(dir.Path(datadir.CopiesDir)) {
		return nil
	}
	if err := os.MkdirAll(dir.Path(datadir.CopiesDir), datadir.DirMode); err != nil {
		return err
	}
	return datadir.WriteAtomically(dir.Path(datadir.MemberFile), datadir.EncodeJSON(memberFile{Member: member}))
}

func (s *Set) ownView() view {
	// The time comes first, so that the view has at least what the store had then. The notes come before the end of the
	// events, since a correction is listed only after it is stored.
	v := view{files: files{dir: s.folder.Dir}, member: s.member, through: s.folder.Clock.Now().Round(0).UTC()}
	s.folder.Catalog.With(func(c *catalog.Contents) { v.contents = c.Clone() })
	ends, _ := s.folder.Catalog.Ends()
	v.events = ends[catalog.Events].Sequence

	// The next segment is listed just before the last one is closed, and a start may have to put off closing one. The
	// view then ends with the open one, and has no time at which that was all.
	entries := v.contents.Entries(catalog.Readings)
	open := slices.IndexFunc(entries, func(e catalog.Entry) bool { return e.Open })
	if open >= 0 && open < len(entries)-1 {
		v.contents.Segments = entries[:open+1]
		v.contents.Highest[catalog.Readings] = entries[open].ID
		v.through = time.Time{}
	}
	return v
}

// entry returns the entry of a store, and adds it if it is new. The id must be a copy's name.
func (s *Set) entry(id string) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[id] == nil {
		s.entries[id] = &entry{id: id, path: s.folder.Dir.Path(datadir.CopiesDir, id)}
	}
	return s.entries[id]
}

// find returns the entry of a store that has one.
func (s *Set) find(id string) (*entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[id] == nil {
		return nil, fmt.Errorf("%w: %.80q", ErrNoCopy, id)
	}
	return s.entries[id], nil
}

// reserve returns an entry with no copy and no draft, with its transferMu locked. It has the given id if that is free.
func (s *Set) reserve(id string) *entry {
	for {
		e := s.entry(id)
		if e.transferMu.TryLock() {
			if e.whole.Load() == nil && e.draft == nil {
				return e
			}
			e.transferMu.Unlock()
		}
		id = deriveID(id, "")
	}
}

// sorted returns the entries in the order of their ids.
func (s *Set) sorted() []*entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := make([]*entry, 0, len(s.entries))
	for _, id := range slices.Sorted(maps.Keys(s.entries)) {
		entries = append(entries, s.entries[id])
	}
	return entries
}

// replicas returns the folders of the whole copies.
func (s *Set) replicas() []*replica {
	var replicas []*replica
	for _, e := range s.sorted() {
		if whole := e.whole.Load(); whole != nil {
			replicas = append(replicas, whole.replica)
		}
	}
	return replicas
}

// parts returns among how many copies the budget is divided once an entry has one.
func (s *Set) parts(e *entry) int64 {
	parts := int64(len(s.replicas()))
	if e.whole.Load() == nil {
		parts++
	}
	return parts
}

// Own describes the agent's own store as of now.
func (s *Set) Own() Info {
	v := s.ownView()
	return Info{Store: s.ownID, Member: s.member, Through: v.through, End: v.end(), Events: v.events}
}

// List describes the whole copies as of now, in the order of their ids.
func (s *Set) List() []Info {
	var infos []Info
	for _, e := range s.sorted() {
		if whole := e.whole.Load(); whole != nil {
			infos = append(infos, whole.info())
		}
	}
	return infos
}

// Answer answers a request from the agent's own store or from a copy. The error is [ErrNoCopy] if it has neither, and
// [ErrDamaged] if its copy is damaged.
func (s *Set) Answer(ctx context.Context, request Request) (piece Piece, err error) {
	if err := ctx.Err(); err != nil {
		return Piece{}, err
	}
	if request.Store == s.ownID {
		return s.own.answer(request)
	}
	e, err := s.find(request.Store)
	if err != nil {
		return Piece{}, err
	}
	err = e.use(func(whole *wholeCopy) error {
		if whole.isUnusable() {
			return whole.errorFor(whole.damage.Load())
		}
		if err := whole.replica.ensureLoaded(); err != nil {
			return err
		}
		piece, err = whole.source.answer(request)
		return err
	})
	return piece, err
}

// step runs one step of the transfer of a store, whose id may come from a peer.
func (s *Set) step(id string, run func(*transfer) error) error {
	if !datadir.IsCopyName(id) {
		return fmt.Errorf("%.80q is not the id of a store", id)
	}
	if id == s.ownID {
		return fmt.Errorf("%s is this member's own store", id)
	}
	e := s.entry(id)
	e.transferMu.Lock()
	defer e.transferMu.Unlock()
	s.mu.Lock()
	closed := s.closed
	s.mu.Unlock()
	if closed {
		return errClosed
	}
	return run(&transfer{set: s, entry: e})
}

// Next returns what the copy of a store needs next. There need not be a copy yet.
func (s *Set) Next(id string) (request Request, err error) {
	err = s.step(id, func(t *transfer) error {
		if err := t.prepare(); err != nil {
			return err
		}
		request = t.request()
		if request.Seed.Stage == stageRecords {
			request.Budget = s.space.allowed(totalBytes(s.replicas())) / s.parts(t.entry)
		}
		return nil
	})
	return request, err
}

// Apply adds the answer to a request to its copy. It can take long at the end of a seed, and in a copy that catches up.
// The result holds even with an error.
func (s *Set) Apply(ctx context.Context, request Request, piece Piece) (result Result, err error) {
	err = s.step(request.Store, func(t *transfer) error {
		defer func() { result = t.result }()
		return t.apply(ctx, request, &piece)
	})
	s.makeRoomFor(&piece)
	if sqlite.IsFull(err) {
		err = fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return result, err
}

// Verify reads the whole of a copy. If the error is [ErrDamaged], the next transfer makes the copy anew.
func (s *Set) Verify(id string) error {
	e, err := s.find(id)
	if err != nil {
		return err
	}
	return e.use(func(whole *wholeCopy) error {
		found, err := whole.verify()
		if found == nil {
			return err
		}
		return whole.errorFor(found)
	})
}

// Remove deletes a copy, whole or not.
func (s *Set) Remove(id string) error {
	return s.step(id, func(t *transfer) error {
		e := t.entry
		e.dropDraft()
		e.outdated = false
		return e.changeFolder(s.summaries, func() error { return removeFolder(e.path) })
	})
}

// Close closes the copies. Call it after Run has returned, and before the store is closed.
func (s *Set) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.own.snapshots.close()

	var errs []error
	for _, e := range s.sorted() {
		e.transferMu.Lock()
		e.folderMu.Lock()
		e.dropDraft()
		errs = append(errs, e.close())
		e.folderMu.Unlock()
		e.transferMu.Unlock()
	}
	return errors.Join(errs...)
}
