package view

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

const (
	// statusTimeout is how long a running agent, or a peer, has to give its status.
	statusTimeout = 10 * time.Second
	// storingTime is how long after a slot's end a healthy agent may take to store its record.
	storingTime = 5 * time.Second
)

// agentState is what the agent said when it was asked for its status.
type agentState struct {
	api.Status
	err error
}

func (f Folder) askAgent(ctx context.Context) agentState {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := f.Live(ctx)
	return agentState{Status: status, err: err}
}

func (s agentState) stopped() bool { return errors.Is(s.err, api.ErrNotRunning) }

// overdue returns the slots that should have a record by now, with the reason to give if they have none. If the agent
// is stopped, the slots since then count only if sinceStop is set. They are the outage that its next start will record.
func (s agentState) overdue(reader *store.Reader, now time.Time, sinceStop bool) completeness.Overdue {
	if s.stopped() && !sinceStop {
		return completeness.Overdue{}
	}

	overdue := completeness.Overdue{Before: now, Points: pointsOnRoll(reader)}
	writeFailure := reader.WriteFailure()
	paused := slices.IndexFunc(s.Alerts, func(a alert.Alert) bool { return a.Name == config.LinksPaused })
	switch {
	case s.stopped():
		overdue.Begun = true
		overdue.Reason = "the agent is not running"
	case writeFailure != "":
		overdue.Reason = "not stored yet, since the store cannot be written: " + writeFailure
	case s.err != nil:
		overdue.Reason = "not stored, and the agent does not answer"
	case paused >= 0:
		overdue.Before = now.Add(-storingTime)
		overdue.Reason = "not polled, since " + s.Alerts[paused].Summary
	default:
		overdue.Before = now.Add(-storingTime)
		overdue.Reason = "not stored yet; the agent or its disk is held up"
	}
	return overdue
}

// pointsOnRoll returns a function that gives a device's points. It reads the roll only when it is first called.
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
