package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// delivery is the goroutine that feeds one output.
type delivery struct {
	*deliver.Delivery
	flush, abort context.CancelFunc
	done         chan struct{} // nil until it starts
}

// openDeliveries makes one for each output that has none.
func (s *service) openDeliveries(g *generation) (failure error) {
	for i, o := range g.Config.Outputs {
		if g.deliveries[o.Name] != nil {
			continue
		}
		cursor, err := s.cursor(o)
		failure = errors.Join(failure, err)
		if err == nil {
			cursor.Select(selects(o))
			g.deliveries[o.Name] = &delivery{Delivery: &deliver.Delivery{
				Output:      g.outputs[i],
				Store:       s.store,
				Cursor:      cursor,
				Selects:     selects(o),
				BatchSize:   cmp.Or(o.BatchSize, deliver.DefaultBatchSize),
				GrowBatches: o.BatchSize == 0,
				Alerts:      s.alerts,
				Log:         s.log.With("output", o.Name),
			}}
		}
	}
	return failure
}

func (s *service) cursor(o *config.Output) (*store.Cursor, error) {
	if o.TakesOver != "" {
		if found, err := s.store.TakeOver(o.Name, o.TakesOver); err != nil {
			return nil, err
		} else if found {
			s.log.Info("took over a backlog", "output", o.Name, "from", o.TakesOver)
		}
	}
	var series []store.Series
	for _, kind := range o.Kinds {
		series = append(series, store.SeriesOf(kind))
	}
	return s.store.Cursor(o.Name, series...)
}

func selects(o *config.Output) func(sdk.Record) bool {
	return func(record sdk.Record) bool {
		input, _ := deliver.Origin(record)
		if !slices.Contains(o.Kinds, record.Kind()) {
			return false
		}
		switch e, isEvent := record.(*sdk.Event); {
		case !isEvent:
		case !o.EventTypes.Match(e.Type):
			return false
		case alert.IsAlert(e): // one of no input concerns them all
			return o.Alerts.Match(e.Fields["name"].String()) && (input == "" || o.Inputs.Match(input))
		}
		return o.Inputs.Match(input)
	}
}

func (g *generation) startDeliveries() {
	for _, d := range g.deliveries {
		if d.done == nil {
			ctx, abort := context.WithCancel(context.Background())
			flushing, flush := context.WithCancel(ctx)
			d.flush = flush
			d.abort = abort
			d.done = make(chan struct{})
			go func() {
				defer close(d.done)
				d.Run(ctx, flushing)
			}()
		}
	}
}

// stopDeliveries gives the outputs so long to take what is waiting.
func stopDeliveries(deliveries map[string]*delivery, patience time.Duration) {
	for _, d := range deliveries {
		d.flush()
		defer time.AfterFunc(patience, d.abort).Stop()
	}
	for _, d := range deliveries {
		<-d.done
		d.abort()
	}
}
