package view

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/merge"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// MemberField is the field that says, in a fleet, which member an event is from.
const MemberField = "member"

// repeatWindow is how far apart in time two stores may have an event with one id, for it to be given once.
const repeatWindow = 24 * time.Hour

// EventQuery selects past alerts and other events.
type EventQuery struct {
	api.Selection
	Period
	// Types is empty for all.
	Types []string
}

// Events is an open [EventQuery].
type Events struct {
	site    Site
	request PageRequest
	// others is nil if only the folder's own store is read.
	others *peer.Stores
}

// OpenLocalEvents returns the events of the folder's own store.
func OpenLocalEvents(f Folder, query EventQuery) (*Events, error) {
	from, to, err := query.Resolve(time.Now(), f.Settings().Timezone)
	if err != nil {
		return nil, err
	}
	request := PageRequest{Selection: query.Selection, From: from.UTC(), To: to.UTC(), Types: query.Types}
	return &Events{site: Site{Folder: f}, request: request}, nil
}

// OpenEvents returns the events of all stores.
func (s Site) OpenEvents(ctx context.Context, query EventQuery) (*Events, error) {
	events, err := OpenLocalEvents(s.Folder, query)
	if err != nil {
		return nil, err
	}
	events.site = s
	events.others = s.findStores(ctx)
	return events, nil
}

// HasMembers reports whether the events come from several stores. Each but a correction then has [MemberField].
func (e *Events) HasMembers() bool { return e.others != nil && len(e.others.List()) > 0 }

// Each calls use with each selected event, oldest first. After the rest, it returns an error for any damage that it has
// passed over, for any member that has not answered, and if selected alerts may have been given up.
func (e *Events) Each(ctx context.Context, use func(*sdk.Event) error) error {
	if e.HasMembers() {
		return errors.Join(e.eachOfAll(ctx, use), unreachableError(e.others))
	}
	var keptFrom time.Time
	err := e.site.Folder.Read(func(reader *store.Reader) (err error) {
		if err := e.request.eachEvent(reader, use); err != nil {
			return err
		}
		keptFrom, err = e.request.eventsKeptFrom(reader)
		return err
	})
	return errors.Join(err, e.givenUpError(keptFrom), unreachableError(e.others))
}

// eventsKeptFrom returns the time before which selected events may have been given up, or the zero time.
func (r PageRequest) eventsKeptFrom(reader *store.Reader) (time.Time, error) {
	isRoutine := func(eventType string) bool { return slices.Contains(eventlog.RoutineTypes, eventType) }
	if len(r.Types) > 0 && !slices.ContainsFunc(r.Types, isRoutine) {
		return time.Time{}, nil
	}
	until, err := reader.Events.GivenUpUntil()
	if err != nil || !r.From.Before(until) {
		return time.Time{}, err
	}
	return until, nil
}

func (e *Events) givenUpError(keptFrom time.Time) error {
	if keptFrom.IsZero() {
		return nil
	}
	// The time is rounded up, so that it can be given as --from.
	from := keptFrom.Add(time.Second - 1).Truncate(time.Second).In(e.site.Folder.Settings().Timezone)
	return fmt.Errorf("alerts that came and went before %s were given up to keep within max_disk; all other events are there",
		from.Format(time.RFC3339))
}

func (e *Events) eachOfAll(ctx context.Context, use func(*sdk.Event) error) error {
	stores := e.site.newPagedStores(e.others)
	defer stores.close()
	var streams []merge.Stream
	for _, from := range stores.all {
		stream := stores.stream(ctx, from, pageCall{name: CallEventPage, answer: Folder.EventPage}, e.request)
		streams = append(streams, withMember(stream, from.member))
	}

	var given recentIDs
	err := merge.Sorted(streams, func(records []sdk.Record) error {
		for _, record := range records {
			event, ok := record.(*sdk.Event)
			if !ok || !given.add(event) {
				continue
			}
			if err := use(event); err != nil {
				return err
			}
		}
		return nil
	})
	var keptFrom time.Time
	for _, from := range stores.all {
		keptFrom = laterOf(keptFrom, from.keptFrom)
	}
	return errors.Join(err, stores.damage(), e.givenUpError(keptFrom))
}

// withMember names the member in each event that does not. A correction is in every store, and so is of no member.
func withMember(stream merge.Stream, member string) merge.Stream {
	return func(yield func(sdk.Record) error) error {
		return stream(func(record sdk.Record) error {
			event, ok := record.(*sdk.Event)
			if ok && member != "" && event.Type != store.EventCorrection && event.Fields[MemberField].IsZero() {
				event.Fields[MemberField] = sdk.StringValue(member)
			}
			return yield(record)
		})
	}
}

// recentIDs remembers the ids of the events of at least the last [repeatWindow].
type recentIDs struct {
	since        time.Time
	newer, older map[string]bool
}

// add reports whether an event is new. Events must come in the order of their times.
func (r *recentIDs) add(event *sdk.Event) bool {
	if r.newer == nil || event.Time.Sub(r.since) > repeatWindow {
		r.since = event.Time
		r.older = r.newer
		r.newer = map[string]bool{}
	}
	isNew := !r.newer[event.ID] && !r.older[event.ID]
	r.newer[event.ID] = true
	return isNew
}

// unreachableError returns nil if every store has answered in full. stores may be nil.
func unreachableError(stores *peer.Stores) error {
	if stores == nil {
		return nil
	}
	if unreachable := stores.Unreachable(); unreachable != nil {
		return unreachable
	}
	return nil
}
