package view

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const (
	// liveTimeout is how long a running agent has to say how it is.
	liveTimeout = 10 * time.Second
	// storingTime is how long after a slot's end a healthy agent may take to store its record.
	storingTime = 5 * time.Second
)

// agentState is what the agent said when it was asked for its status.
type agentState struct {
	api.Status
	err error
}

func (a Local) agentState(ctx context.Context) agentState {
	ctx, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	status, err := a.Live(ctx)
	return agentState{Status: status, err: err}
}

func (s agentState) stopped() bool { return errors.Is(s.err, api.ErrNotRunning) }

// overdue returns the slots that should have a record by now, with the reason if they have none.
// Those of a stopped agent count only with sinceStop, as the outage that its next start will record.
func (s agentState) overdue(reader *store.Reader, now time.Time, sinceStop bool) completeness.Overdue {
	o := completeness.Overdue{Before: now, Points: pointsOnRoll(reader)}
	switch failure := reader.WriteFailure(); {
	case s.stopped() && !sinceStop:
		return completeness.Overdue{}
	case s.stopped():
		o.Begun = true
		o.Reason = "the agent is not running"
	case failure != "":
		o.Reason = "not stored yet, since the store cannot be written: " + failure
	case s.err != nil:
		o.Reason = "not stored, and the agent does not answer"
	default:
		o.Before = now.Add(-storingTime)
		o.Reason = "not stored yet; the agent or its disk is held up"
	}
	return o
}

// pointsOnRoll reads the roll only when it is first needed.
func pointsOnRoll(reader *store.Reader) func(ledger.Key) []string {
	load := sync.OnceValue(func() map[ledger.Key][]string {
		sources, _ := reader.Readings.LastRoll() // the reader reports damage by itself
		points := map[ledger.Key][]string{}
		for _, source := range sources {
			key := ledger.KeyOf(source)
			for _, point := range source.Points {
				points[key] = append(points[key], point.Name)
			}
		}
		return points
	})
	return func(key ledger.Key) []string { return load()[key] }
}
