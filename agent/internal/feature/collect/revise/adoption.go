package revise

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// EventAdopted is the type of the event that says which quarter hours of a device a store has adopted.
const EventAdopted = "readings_adopted"

// quartersField lists the starts of the quarter hours, in Unix seconds.
const quartersField = "quarters"

// Adoptions says when a store last adopted each of a device's quarter hours, by their starts. Both are Unix
// nanoseconds. The store then had the values that stood, so its summary goes before that of any store which adopted
// the quarter hour earlier, or never.
type Adoptions map[int64]int64

// At returns when the quarter hour of a slot was adopted, or 0.
func (a Adoptions) At(slot time.Time) int64 {
	if len(a) == 0 {
		return 0
	}
	return a[quarterOf(slot).UnixNano()]
}

// adoptionEvents returns an event for each device.
func adoptionEvents(quarters []Window, now time.Time) []*sdk.Event {
	starts := map[ledger.Key][]string{}
	for _, q := range quarters {
		starts[q.Device] = append(starts[q.Device], strconv.FormatInt(q.From.Unix(), 10))
	}

	var events []*sdk.Event
	for _, key := range slices.SortedFunc(maps.Keys(starts), ledger.Key.Compare) {
		names := []string{EventAdopted, url.PathEscape(key.Site), url.PathEscape(key.Input), url.PathEscape(key.Device)}
		events = append(events, &sdk.Event{
			Type:   EventAdopted,
			ID:     fmt.Sprintf("%s/%s/%d", strings.Join(names, "/"), starts[key][0], now.UnixNano()),
			Site:   key.Site,
			Input:  key.Input,
			Device: key.Device,
			Time:   now,
			Fields: map[string]sdk.Value{quartersField: sdk.StringValue(strings.Join(starts[key], " "))},
		})
	}
	return events
}

// adoptionsIn returns a store's adoptions in the time of some quarter hours, which are in order.
func adoptionsIn(s *store.Store, quarters []Window) (map[ledger.Key]Adoptions, error) {
	reader := s.Reader()
	defer reader.Close()
	return LoadAdoptions(reader, quarters[0].From.UnixNano(), quarters[len(quarters)-1].To.UnixNano())
}

// LoadAdoptions returns a store's adoptions of the quarter hours that reach into [from, to), by the names under which
// the devices are stored. The times are Unix nanoseconds.
func LoadAdoptions(reader *store.Reader, from, to int64) (map[ledger.Key]Adoptions, error) {
	byDevice := map[ledger.Key]Adoptions{}
	err := reader.Events.EachOfIndexedType(EventAdopted, func(event *sdk.Event) error {
		key := ledger.Key{Site: event.Site, Input: event.Input, Device: event.Device}
		for text := range strings.FieldsSeq(event.Fields[quartersField].String()) {
			seconds, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return fmt.Errorf("the event %s: %w", event.ID, err)
			}
			start := time.Unix(seconds, 0).UnixNano()
			if start >= to || start+int64(quarter) <= from {
				continue
			}
			if byDevice[key] == nil {
				byDevice[key] = Adoptions{}
			}
			byDevice[key][start] = max(byDevice[key][start], event.Time.UnixNano())
		}
		return nil
	})
	return byDevice, err
}
