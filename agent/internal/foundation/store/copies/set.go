// Package copies keeps copies of other members' stores in a data folder.
package copies

import (
	"context"
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
)

// ErrNoRoom reports that a copy must wait, since the disk's last free space is left to the member's own store.
var ErrNoRoom = errors.New("the disk is too full for a copy of another store")

// Summaries is what a copy needs of the summaries, which a higher layer owns. Pass summary.ForCopies.
type Summaries struct {
	Schema *sqlite.Schema
}

// Options is what a Set works with.
type Options struct {
	// Member is the name of this member.
	Member    string
	Summaries Summaries
	// Budget returns the bytes that the readings of all copies may take together. If it is nil, that is a quarter of
	// the store's max_disk.
	Budget func() int64
}

// Request says what a copy needs next. Only Store is of use to a caller.
type Request struct {
	Store string `json:"store"`
}

// Piece is the answer to a Request.
type Piece struct{}

// Result says what a piece has done to a copy.
type Result struct {
	// CaughtUp says that the copy is whole, and has all that the source had when it answered.
	CaughtUp bool `json:"caught_up"`
	// Seeding says that the copy is being made, or made anew. An older one stays listed meanwhile.
	Seeding bool `json:"seeding,omitempty"`
	// Former is set once, when the source has turned out not to have all that the copy has. It is the new id of
	// that copy, which is a former store from now on.
	Former string `json:"former,omitempty"`
	// Damage says why the copy is being made anew, if damage is the reason.
	Damage string `json:"damage,omitempty"`
}

// Set is the copies in a running agent's data folder. It is safe for concurrent use.
type Set struct{}

// Open opens the copies beside a store.
func Open(*store.Store, Options) (*Set, error) { return &Set{}, nil }

// Run keeps the copies' ledgers and summaries up to date, and their readings within the budget, until ctx ends.
func (s *Set) Run(ctx context.Context) { <-ctx.Done() }

// Close closes the copies. Call it after Run has returned, and before the store is closed.
func (s *Set) Close() error { return nil }

// Own describes the agent's own store as of now.
func (s *Set) Own() Info { return Info{} }

// List describes the whole copies as of now.
func (s *Set) List() []Info { return nil }

// Answer answers a request from the agent's own store or from a copy. The error is [ErrNoCopy] if it has neither.
func (s *Set) Answer(context.Context, Request) (Piece, error) { return Piece{}, errors.ErrUnsupported }

// Next returns what the copy of a store needs next. There need not be a copy yet.
func (s *Set) Next(store string) (Request, error) { return Request{Store: store}, nil }

// Apply adds the answer to a request to its copy.
func (s *Set) Apply(context.Context, Request, Piece) (Result, error) {
	return Result{}, errors.ErrUnsupported
}

// Verify reads the whole of a copy. If it is damaged, the next transfer makes it anew.
func (s *Set) Verify(string) error { return errors.ErrUnsupported }

// Remove deletes a copy, whole or not.
func (s *Set) Remove(string) error { return errors.ErrUnsupported }

// Folder is a stopped data folder as a source.
type Folder struct{}

// OpenFolder opens a stopped data folder, or a copy in one, and changes nothing in it.
func OpenFolder(string, Summaries) (*Folder, error) { return nil, errors.ErrUnsupported }

// Info describes the folder's store.
func (f *Folder) Info() Info { return Info{} }

// Answer answers a request for the folder's store.
func (f *Folder) Answer(context.Context, Request) (Piece, error) {
	return Piece{}, errors.ErrUnsupported
}

// Close releases the folder.
func (f *Folder) Close() {}
