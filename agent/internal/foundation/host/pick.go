package host

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/internal/wire"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Plan is the requests of a device whose plugin reads only the picked points.
type Plan struct {
	Requests []string
	Busy     time.Duration
}

// Pick restricts devices to some of their points, given for each device as indexes in ascending order. The devices must
// not have been polled yet. Their readings then have only the picked points. Pick returns a plan for each device whose
// plugin can skip reading the other points.
func (in *Input) Pick(picks map[int][]int) (map[int]Plan, error) {
	plans := map[int]Plan{}
	devices := slices.Sorted(maps.Keys(picks))
	for chunk := range slices.Chunk(devices, devicesPerCall) {
		err := in.supervisor.configure(func(p *process) error {
			request := in.recordPicks(chunk, picks)
			response, err := p.pick(request)
			if err != nil {
				return err
			}
			addPlans(plans, response, p.redactor)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return plans, nil
}

// recordPicks remembers the picks of these devices, and returns the message that tells the plugin of them.
func (in *Input) recordPicks(devices []int, picks map[int][]int) *wire.Picks {
	in.mu.Lock()
	defer in.mu.Unlock()
	request := &wire.Picks{}
	for _, device := range devices {
		c := in.devices[uint32(device)]
		c.picked = picks[device]
		c.addPick(request, uint32(device))
	}
	return request
}

func addPlans(plans map[int]Plan, response *wire.Picked, r *redactor) {
	var shared []string // Most devices have the same plan as the previous device, and share its memory.
	for _, device := range response.Devices {
		if requests := r.cleanLines(device.Plan); !slices.Equal(requests, shared) {
			shared = requests
		}
		plans[int(device.Id)] = Plan{Requests: shared, Busy: time.Duration(device.Busy)}
	}
}

// addPick adds the device to a message, if it has a pick and the process can serve it.
func (c *deviceConfig) addPick(request *wire.Picks, id uint32) {
	if c.picked == nil || c.fault != "" {
		return
	}
	request.Devices = append(request.Devices, &wire.Picks_Device{Id: id, Points: wireIDs(c.picked)})
}

// pick tells a process of picks. A plugin need not implement the call.
func (p *process) pick(request *wire.Picks) (*wire.Picked, error) {
	if len(request.Devices) == 0 {
		return &wire.Picked{}, nil
	}
	return call(p.ctx, p, startTimeout, p.pickIfImplemented, request)
}

func (p *process) pickIfImplemented(
	ctx context.Context, request *wire.Picks, options ...grpc.CallOption,
) (*wire.Picked, error) {
	response, err := wire.NewInputClient(p.conn).Pick(ctx, request, options...)
	if status.Code(err) == codes.Unimplemented {
		return &wire.Picked{}, nil
	}
	return response, err
}

// keepPicked removes all but the picked points from a row, and renumbers them. If picked is nil, it keeps all.
func keepPicked(f *frame.Frame, row *frame.Row, picked []int) {
	if picked == nil {
		return
	}
	types := f.Values.Types[row.Start:row.End]
	bits := f.Values.Bits[row.Start:row.End]
	for i, point := range picked {
		types[i] = types[point]
		bits[i] = bits[point]
	}
	row.End = row.Start + len(picked)
	if hasFailedAsWhole(row) {
		return
	}

	var problems []sdk.Problem
	for _, problem := range row.Problems {
		if index, ok := slices.BinarySearch(picked, problem.Point); ok {
			problem.Point = index
			problems = append(problems, problem)
		}
	}
	row.Problems = problems
}
