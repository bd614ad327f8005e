package view

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// EventQuery selects past alerts and other events.
type EventQuery struct {
	api.Selection
	Period
	// Types is empty for all.
	Types []string
}

// Each calls use with each selected event, oldest first. It takes the period's times as those of zone.
func (q EventQuery) Each(reader *store.Reader, zone *time.Location, use func(*sdk.Event) error) error {
	from, to, err := q.Resolve(time.Now(), zone)
	if err != nil {
		return err
	}
	selects := q.Matcher()
	return reader.Events.Between(from, to, q.Types, func(event *sdk.Event) error {
		if !selects(&sdk.Source{Input: event.Input, Device: event.Device}) {
			return nil
		}
		return use(event)
	})
}
