package view

import (
	"cmp"
	"context"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// gatherDevice collects everything about a device except its hourly trends.
func gatherDevice(
	ctx context.Context, s Site, stores *peer.Stores, source *sdk.Source, request DevicePartRequest,
) (Device, error) {
	parts, err := gatherDeviceParts(ctx, s, stores, source, request)
	if err != nil {
		return Device{}, err
	}
	request.Adopted = revise.Adoptions{}
	for _, part := range parts {
		for start, at := range part.Adopted {
			request.Adopted[start] = max(request.Adopted[start], at)
		}
	}

	// A store is asked again if it may have drawn values that another has replaced, or has counted the same polls.
	for i, part := range parts {
		if part.lacksAdoptions(request.Adopted) || overlap(part.Polled, request.Counted) {
			parts[i], err = askDevicePartAgain(ctx, s, stores, part, request)
			if err != nil {
				return Device{}, err
			}
		}
		request.Counted = append(request.Counted, part.Polled...)
		slices.SortFunc(request.Counted, func(a, b ledger.Period) int { return a.From.Compare(b.From) })
	}
	return joinDeviceParts(source, request.From, request.To, parts), nil
}

// gatherDeviceParts returns the part of each store, in the order of their members.
func gatherDeviceParts(
	ctx context.Context, s Site, stores *peer.Stores, source *sdk.Source, request DevicePartRequest,
) ([]DevicePart, error) {
	answers := peer.AskStores(ctx, stores, newQuestion(ctx, s.Folder, CallDevice, request, Folder.DevicePart))
	local, err := readDevice(ctx, s.Folder, source, request)
	if err != nil {
		return nil, err
	}

	local.member = s.Peers.Roster().Self
	parts := []DevicePart{local}
	for _, answer := range answers {
		answer.Value.member = answer.Store.Member
		answer.Value.store = answer.Store
		parts = append(parts, answer.Value)
	}
	slices.SortStableFunc(parts, func(a, b DevicePart) int { return cmp.Compare(a.member, b.member) })
	return parts, nil
}

// askDevicePartAgain returns an empty part if the store no longer answers. [peer.Stores.Unreachable] then names it.
func askDevicePartAgain(
	ctx context.Context, s Site, stores *peer.Stores, old DevicePart, request DevicePartRequest,
) (DevicePart, error) {
	if old.store == nil {
		part, err := s.Folder.DevicePart(ctx, request)
		part.member = old.member
		return part, err
	}
	answer, _ := peer.AskStore(ctx, stores, old.store, newQuestion(ctx, s.Folder, CallDevice, request, Folder.DevicePart))
	answer.Value.member = old.member
	return answer.Value, nil
}

// lacksAdoptions reports whether the part has readings, and another store has adopted some quarter hour later.
func (p DevicePart) lacksAdoptions(latest revise.Adoptions) bool {
	if p.Device.LatestSlot.IsZero() {
		return false
	}
	for start, at := range latest {
		if p.Adopted[start] < at {
			return true
		}
	}
	return false
}

// overlap reports whether two lists of periods, each in the order of their starts, have any time in common.
func overlap(a, b []ledger.Period) bool {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case !a[0].To.After(b[0].From):
			a = a[1:]
		case !b[0].To.After(a[0].From):
			b = b[1:]
		default:
			return true
		}
	}
	return false
}
