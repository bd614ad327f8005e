package view

import (
	"context"
	"slices"
	"time"

	"github.com/gobwas/glob"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// AllSlots counts slots in every store of a site, as [Site.Gaps] does. It implements alert.AllStores.
type AllSlots struct {
	Site Site
}

// HasOthers reports whether there is any store but the folder's own.
func (a AllSlots) HasOthers() bool {
	return peer.HasOtherStores(a.Site.Peers.Roster(), a.Site.Folder.Settings().DataDir)
}

// Slots returns the slots of some devices in [from, now), by their present names, and whether every store has answered.
func (a AllSlots) Slots(
	ctx context.Context, devices []ledger.Key, from, now time.Time,
) (slots map[ledger.Key]*completeness.Slots, whole bool, err error) {
	s := a.Site
	request := PartRequest{Selection: selectKeys(devices), From: from.UTC(), To: now.UTC(), Now: now}
	peers := s.gatherTracks(ctx, s.findStores(ctx), request)

	agent := s.Folder.askAgent(ctx)
	err = s.Folder.Read(func(reader *store.Reader) error {
		counter, err := s.Folder.newSlotCounter(ctx, agent, reader, request, peers)
		if err != nil {
			return err
		}
		return reader.Readings.Ledger(func(l *ledger.Ledger) error {
			slots, err = counter.countAll(l)
			return err
		})
	})
	return slots, peers.unreachable == nil, err
}

// selectKeys selects at least these devices.
func selectKeys(keys []ledger.Key) api.Selection {
	var inputs, devices []string
	for _, key := range keys {
		inputs = append(inputs, glob.QuoteMeta(key.Input))
		devices = append(devices, glob.QuoteMeta(key.Device))
	}
	if len(keys) > maxAddedNames {
		return api.Selection{}
	}
	return api.Selection{Inputs: slices.Compact(slices.Sorted(slices.Values(inputs))), Devices: devices}
}
