package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pagedStores reads all stores of a site in pages. The caller must close it.
type pagedStores struct {
	folder Folder
	others *peer.Stores
	// all has the folder's own store too. Its order settles ties, and so is the same for every member.
	all []*pagedStore
}

type pagedStore struct {
	id, member string
	// other is nil for the folder's own store.
	other *peer.Store
	// end is set by the first page, so that each pass over the store gives the same readings.
	end *store.Position
	// damage and keptFrom are those of the last page.
	damage   string
	keptFrom time.Time
}

func (s Site) newPagedStores(others *peer.Stores) *pagedStores {
	stores := &pagedStores{folder: s.Folder, others: others}
	stores.folder.Cursors = NewCursors()
	if s.Folder.Cursors != nil {
		stores.folder.Cursors.pageRecords = s.Folder.Cursors.pageRecords
	}

	id, _ := copies.StoreID(s.Folder.Settings().DataDir) // Reading the store gives the same error.
	stores.all = []*pagedStore{{id: id, member: s.Peers.Roster().Self}}
	for _, other := range others.List() {
		stores.all = append(stores.all, &pagedStore{id: other.ID, member: other.Member, other: other})
	}
	slices.SortFunc(stores.all, func(a, b *pagedStore) int {
		return cmp.Or(cmp.Compare(a.member, b.member), cmp.Compare(a.id, b.id))
	})
	return stores
}

// pageCall is [CallReadingPage] or [CallEventPage], with the function that answers it.
type pageCall struct {
	name   string
	answer func(Folder, context.Context, PageRequest) (RecordPage, error)
}

// stream returns a store's records. If a member stops answering, they go on from its copy. If no place answers, they
// end early, and [peer.Stores.Unreachable] says so.
func (p *pagedStores) stream(ctx context.Context, from *pagedStore, call pageCall, request PageRequest) merge.Stream {
	return func(yield func(sdk.Record) error) error {
		for {
			request.End = from.end
			page, ok, err := p.ask(ctx, from, call, request)
			if err != nil || !ok {
				return err
			}
			from.end = new(page.End)

			var last sdk.Record
			err = page.each(func(record sdk.Record) error {
				last = record
				return yield(record)
			})
			if err != nil {
				return err
			}
			if page.Cursor == "" || last == nil {
				from.damage = page.Damage
				from.keptFrom = page.KeptFrom
				return nil
			}
			request.After = new(merge.KeyOf(last))
			request.Cursor = page.Cursor
		}
	}
}

func (p *pagedStores) ask(ctx context.Context, from *pagedStore, call pageCall, request PageRequest) (RecordPage, bool, error) {
	if from.other == nil {
		page, err := call.answer(p.folder, ctx, request)
		return page, true, err
	}
	answer, ok := peer.AskStore(ctx, p.others, from.other, newQuestion(ctx, p.folder, call.name, request, call.answer))
	return answer.Value, ok, ctx.Err()
}

// damage returns an error for the damage that the stores have passed over.
func (p *pagedStores) damage() error {
	var errs []error
	for _, from := range p.all {
		if from.damage != "" {
			errs = append(errs, fmt.Errorf("in %s: %s", from.describe(), from.damage))
		}
	}
	return errors.Join(errs...)
}

func (p *pagedStores) close() { p.folder.Cursors.Close() }

func (s *pagedStore) describe() string {
	switch {
	case s.other == nil:
		return "this agent's store"
	case s.other.Former:
		return "a former store of " + s.member
	}
	if place, ok := s.other.Place(); ok && place.Copy != nil {
		return "the copy of the store of " + s.member
	}
	return "the store of " + s.member
}
