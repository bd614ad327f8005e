package service

import (
	"cmp"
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

const callRead = "read"

// Read polls devices once, and stores nothing.
func (s *Service) Read(ctx context.Context, q api.ReadRequest, _ api.Tell) (api.ReadResult, error) {
	return Read(ctx, s.agent.Pipeline(), s.agent.Devices, q)
}

// Read has each selected device read by the agent that holds its link, so that none sees a second connection.
func Read(ctx context.Context, p *pipeline.Pipeline, devices *engine.Devices, q api.ReadRequest) (api.ReadResult, error) {
	selected := selectDevices(p, q)
	holders := map[*pipeline.Device]string{}
	failures := map[*pipeline.Device]error{}
	asked := map[string]peer.Peer{}
	var here []*pipeline.Device
	for _, d := range selected {
		holder, err := devices.Links.Holder(ownership.LinkOf(d.Device))
		holders[d] = holder
		failures[d] = err
		switch {
		case holder != "":
			asked[holder] = peer.Peer{Name: holder}
		case err == nil:
			here = append(here, d)
		}
	}
	own, err := readHere(ctx, devices, here, q.Trace)
	if err != nil || len(here) == len(selected) {
		return own, err
	}

	results, absent := peer.AskEach[api.ReadResult](ctx, devices.Links.Peers(), slices.Collect(maps.Values(asked)), callRead, q)
	results[""] = own
	var whole api.ReadResult
	parts := map[string]map[api.Device]api.ReadResult{}
	for _, member := range slices.Sorted(maps.Keys(results)) {
		parts[member] = results[member].ByDevice()
		whole.Trace += results[member].Trace
	}
	for _, d := range selected {
		part, answered := parts[holders[d]][api.Device{Input: d.Source.Input, Device: d.Source.Device}]
		if !answered {
			reason := cmp.Or(failures[d], fmt.Errorf("the member %s has its link, and did not read it", holders[d]))
			if at := slices.IndexFunc(absent, func(a peer.Absent) bool { return a.Member == holders[d] }); at >= 0 {
				reason = fmt.Errorf("%w: %s", reason, absent[at].Reason)
			}
			part = unreadDevice(d.Source, reason, time.Now())
		}
		whole.Readings = append(whole.Readings, part.Readings...)
		whole.Points = append(whole.Points, part.Points...)
	}
	return whole, nil
}

func unreadDevice(source *sdk.Source, reason error, now time.Time) api.ReadResult {
	r := host.FailedReading(len(source.Points), sdk.BadResourceUnavailable, reason.Error())
	r.Source = source
	r.Slot = clock.Of(source).Slot(now)
	r.CollectedAt = now.UTC().Truncate(time.Millisecond)
	r.Revision = 1
	return api.NewReadResult([]*sdk.Reading{r})
}

func selectDevices(p *pipeline.Pipeline, q api.ReadRequest) []*pipeline.Device {
	selects := q.Matcher()
	return slices.DeleteFunc(slices.Clone(p.Devices), func(d *pipeline.Device) bool { return !selects(d.Source) })
}

func readHere(ctx context.Context, devices *engine.Devices, selected []*pipeline.Device, withTrace bool) (api.ReadResult, error) {
	answers, err := devices.Read(ctx, selected, withTrace)
	var readings []*sdk.Reading
	var trace strings.Builder
	for _, a := range answers {
		readings = append(readings, a.Reading)
		for line := range strings.Lines(a.Trace) {
			fmt.Fprintf(&trace, "%s  %s\n", a.Reading.Source.Device, strings.TrimSuffix(line, "\n"))
		}
	}
	result := api.NewReadResult(readings)
	result.Trace = trace.String()
	return result, err
}
