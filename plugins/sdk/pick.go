package sdk

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Picker is an input that can spare its device the requests for points that the
// pipeline's `pick` leaves out. For any other input, the agent drops those values.
type Picker interface {
	// Pick is given the indexes of the points that are stored, in rising order. It is called
	// at most once, between Describe and the first Read, and not if all are stored. Points
	// keep their indexes, and Read may leave the others unset. It returns what are
	// now the device's [Device.Plan] and [Device.Busy].
	Pick(points []int) (plan []string, busy time.Duration)
}

func (s *inputServer) Pick(_ context.Context, m *wire.Picks) (*wire.Picked, error) {
	out := &wire.Picked{}
	for _, asked := range m.Devices {
		d := s.device(asked.Id)
		if d == nil || len(asked.Points) == 0 || int64(slices.Max(asked.Points)) >= int64(d.points) {
			return nil, wire.ErrMalformed
		}
		picker, ok := d.input.(Picker)
		if !ok {
			continue
		}
		points := make([]int, len(asked.Points))
		for i, point := range asked.Points {
			points[i] = int(point)
		}
		err := guard(func() error {
			plan, busy := picker.Pick(points)
			out.Devices = append(out.Devices, &wire.Picked_Device{Id: asked.Id, Plan: plan, Busy: int64(busy)})
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}
