package host

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Plan is the requests of a device whose plugin reads only the picked points.
type Plan struct {
	Requests []string
	Busy     time.Duration
}

// Pick narrows devices, which have not been polled yet, to the points with these rising indexes.
// Their readings then have only those. It returns a plan for each device whose plugin spares the rest.
func (in *Input) Pick(picks map[int][]int) (map[int]Plan, error) {
	plans := map[int]Plan{}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(picks)), devicesPerCall) {
		err := in.plugin.tell(func(p *process) error {
			asked := &wire.Picks{}
			in.mu.Lock()
			for _, id := range ids {
				c := in.devices[uint32(id)]
				c.picked = picks[id]
				asked.Devices = c.appendPick(asked.Devices, uint32(id))
			}
			in.mu.Unlock()
			answered, err := p.pick(asked)
			var last []string
			for _, d := range answered.GetDevices() {
				// Devices mostly have the plan of the one before, and then share it.
				if requests := p.clipAll(d.Plan); !slices.Equal(requests, last) {
					last = requests
				}
				plans[int(d.Id)] = Plan{last, time.Duration(d.Busy)}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// appendPick adds the device to a message, if it is narrowed and the process can serve it.
func (c *configuration) appendPick(list []*wire.Picks_Device, id uint32) []*wire.Picks_Device {
	if c.picked == nil || c.fault != "" {
		return list
	}
	d := &wire.Picks_Device{Id: id}
	for _, point := range c.picked {
		d.Points = append(d.Points, uint32(point))
	}
	return append(list, d)
}

// pick tells a process, which need not know the call.
func (p *process) pick(asked *wire.Picks) (*wire.Picked, error) {
	if len(asked.Devices) == 0 {
		return &wire.Picked{}, nil
	}
	optional := func(ctx context.Context, m *wire.Picks, options ...grpc.CallOption) (*wire.Picked, error) {
		answer, err := wire.NewInputClient(p.conn).Pick(ctx, m, options...)
		if status.Code(err) == codes.Unimplemented {
			return &wire.Picked{}, nil
		}
		return answer, err
	}
	return call(p.ctx, p, startPatience, optional, asked)
}

// narrow leaves a reading only the picked points, under their new indexes. With nil it keeps all.
func narrow(r *sdk.Reading, picked []int) {
	if picked == nil {
		return
	}
	for i, point := range picked {
		r.Values[i] = r.Values[point]
	}
	r.Values = r.Values[:len(picked):len(picked)]
	if failedWhole(r) {
		return
	}
	var problems []sdk.Problem
	for _, p := range r.Problems {
		if at, found := slices.BinarySearch(picked, p.Point); found {
			p.Point = at
			problems = append(problems, p)
		}
	}
	r.Problems = problems
}
