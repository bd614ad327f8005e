package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// A former store is one that no member has as its own any more. Nobody else delivers its records, so a replay includes
// the former stores that this agent keeps, and former_backlog.go sends what the outputs had yet to get.

// formerStores is the former stores of which this agent keeps a copy.
type formerStores struct {
	all  *peer.Stores
	kept []copies.Info
}

func (s *Service) findFormerStores(ctx context.Context) (formerStores, error) {
	dataDir := s.Settings().DataDir
	held, err := copies.List(dataDir)
	if err != nil {
		return formerStores{}, err
	}
	all := peer.FindStores(ctx, s.site.Peers, dataDir)
	kept := slices.DeleteFunc(held, func(info copies.Info) bool {
		return !slices.ContainsFunc(all.List(), func(other *peer.Store) bool { return other.Former && other.ID == info.Store })
	})
	return formerStores{all: all, kept: kept}, nil
}

// openFormer opens a former store for an output. The caller must close its reader.
func (s *Service) openFormer(ctx context.Context, all *peer.Stores, id, output string) (deliver.Former, error) {
	dir, err := copies.Dir(s.Settings().DataDir, id)
	if err != nil {
		return deliver.Former{}, err
	}
	reader, err := store.OpenReaderFor(dir, output)
	return deliver.Former{Reader: reader, Newest: s.newestFor(ctx, all, id)}, err
}

func (s *Service) newestFor(ctx context.Context, all *peer.Stores, id string) deliver.Newest {
	revisions := s.site.RevisionsOf(all, id)
	return func(records []sdk.Record) error { return revisions.Newest(ctx, records) }
}

func (s *Service) newestForOwnStore(ctx context.Context, all *peer.Stores) (deliver.Newest, error) {
	if len(all.List()) == 0 {
		return nil, nil
	}
	id, err := copies.StoreID(s.Settings().DataDir)
	return s.newestFor(ctx, all, id), err
}

// replayFormerStores calls replay with each former store that this agent keeps, and adds up the results.
func (s *Service) replayFormerStores(
	ctx context.Context, stores formerStores, output string, replay func(deliver.Former) (deliver.Replayed, error),
) (deliver.Replayed, error) {
	var total deliver.Replayed
	var errs []error
	for _, info := range stores.kept {
		former, err := s.openFormer(ctx, stores.all, info.Store, output)
		if err != nil {
			return total, err
		}
		result, err := replay(former)
		former.Reader.Close()
		result.FormerStores = []string{info.Member}
		total.Add(result)
		if err != nil {
			errs = append(errs, fmt.Errorf("replaying the former store of %s that ends at %s: %w",
				info.Member, info.Through.UTC().Format(time.RFC3339), err))
		}
	}
	return total, errors.Join(errs...)
}
