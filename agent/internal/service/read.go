package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/engine/pipeline"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// callRead is the name by which a peer calls [PeerRead].
const callRead = "read"

var (
	// Read polls devices once, and stores nothing. Each device is read by the agent that holds its link, so that no
	// device gets a second connection.
	Read = NewHandler(Spec{Name: "read", Scope: Owner, Needs: NeedsDevices}, read)
	// PeerRead reads those of the selected devices that are on this agent's links.
	PeerRead = NewHandler(peerCall(callRead, NeedsDevices), readForPeer)
)

// deviceRoute says who reads a device.
type deviceRoute struct {
	device *pipeline.Device
	// holder is the peer that has the device's link, or "" for this agent.
	holder string
	// err is set if nobody may use the link.
	err error
}

func read(ctx context.Context, s *Service, request api.ReadRequest, _ api.Progress) (api.ReadResult, error) {
	var routes []deviceRoute
	var here []*pipeline.Device
	holders := map[string]peer.Peer{}
	for _, device := range selectDevices(s.pipeline(), request.Selection) {
		holder, err := s.devices.Links.Holder(ownership.LinkOf(device.Device))
		routes = append(routes, deviceRoute{device: device, holder: holder, err: err})
		switch {
		case holder != "":
			holders[holder] = peer.Peer{Name: holder}
		case err == nil:
			here = append(here, device)
		}
	}

	local, err := readHere(ctx, s.devices, here, request.Trace)
	if err != nil || len(here) == len(routes) {
		return local, err
	}
	members := slices.Collect(maps.Values(holders))
	results, unreachable := peer.AskEach[api.ReadResult](ctx, s.devices.Links.Peers(), members, callRead, request)
	results[""] = local
	return joinReadResults(routes, results, unreachable), nil
}

// joinReadResults puts the results, given by holder, in the order of the routes.
func joinReadResults(
	routes []deviceRoute, results map[string]api.ReadResult, unreachable peer.Unreachable,
) api.ReadResult {
	var joined api.ReadResult
	parts := map[string]map[api.Device]api.ReadResult{}
	for _, holder := range slices.Sorted(maps.Keys(results)) {
		parts[holder] = results[holder].ByDevice()
		joined.Trace += results[holder].Trace
	}

	for _, route := range routes {
		part, ok := parts[route.holder][api.DeviceOf(route.device.Source)]
		if !ok {
			part = unreadResult(route.device.Source, route.failure(unreachable), time.Now())
		}
		joined.Readings = append(joined.Readings, part.Readings...)
		joined.Points = append(joined.Points, part.Points...)
	}
	return joined
}

// failure says why the device was not read.
func (r deviceRoute) failure(unreachable peer.Unreachable) string {
	if r.err != nil {
		return r.err.Error()
	}
	text := fmt.Sprintf("the member %s has its link, and did not read it", r.holder)
	for _, absent := range unreachable {
		if absent.Member == r.holder {
			return text + ": " + absent.Reason
		}
	}
	return text
}

func unreadResult(source *sdk.Source, reason string, now time.Time) api.ReadResult {
	reading := host.FailedReading(len(source.Points), sdk.BadResourceUnavailable, reason)
	reading.Source = source
	reading.Slot = clock.Of(source).Slot(now)
	reading.CollectedAt = now.UTC().Truncate(time.Millisecond)
	reading.Revision = 1
	return api.NewReadResult([]*sdk.Reading{reading})
}

func readForPeer(ctx context.Context, s *Service, request api.ReadRequest, _ api.Progress) (api.ReadResult, error) {
	held := slices.DeleteFunc(selectDevices(s.pipeline(), request.Selection), func(device *pipeline.Device) bool {
		return !s.devices.Links.Holds(ownership.LinkOf(device.Device))
	})
	return readHere(ctx, s.devices, held, request.Trace)
}

func selectDevices(loaded *pipeline.Pipeline, selection api.Selection) []*pipeline.Device {
	selects := selection.Matcher()
	return slices.DeleteFunc(slices.Clone(loaded.Devices), func(device *pipeline.Device) bool {
		return !selects(device.Source)
	})
}

func readHere(
	ctx context.Context, devices *engine.Devices, selected []*pipeline.Device, withTrace bool,
) (api.ReadResult, error) {
	answers, err := devices.Read(ctx, selected, withTrace)
	var readings []*sdk.Reading
	var trace strings.Builder
	for _, answer := range answers {
		readings = append(readings, answer.Reading)
		for line := range strings.Lines(answer.Trace) {
			fmt.Fprintf(&trace, "%s  %s\n", answer.Reading.Source.Device, strings.TrimSuffix(line, "\n"))
		}
	}

	result := api.NewReadResult(readings)
	result.Trace = trace.String()
	return result, err
}
