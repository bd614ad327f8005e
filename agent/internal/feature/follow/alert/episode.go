package alert

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// episode is an alert from its firing to its resolving.
type episode struct {
	Alert
	id      string
	site    string // under which it fired
	inStorm bool
	// pending is set while the trouble is over but resolving is delayed, in case the trouble comes back.
	pending *pendingResolve
}

type pendingResolve struct {
	summary string
	// since is when the trouble ended, and due is when the alert resolves.
	since, due time.Time
}

// isDue is also true if the clock has stepped back, so that the wait cannot become endless.
func (p *pendingResolve) isDue(now time.Time) bool {
	return !now.Before(p.due) || now.Before(p.since)
}

// standsForStorm reports whether the episode is the one alert that is reported for those in a storm.
func (e *episode) standsForStorm() bool { return e.Subject == stormSubject }

func (e *episode) eventType() string {
	if e.inStorm {
		return GroupedType
	}
	return EventType
}

// makeID builds the id from what is wrong and since when, so that finding the same again gives the same id.
func (e *episode) makeID() string {
	parts := []string{
		url.PathEscape(e.site),
		e.eventType(),
		url.PathEscape(e.Name),
		url.PathEscape(e.Subject),
		formatTime(e.Since),
	}
	return strings.Join(parts, "/")
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (e *episode) event(state, summary string, now time.Time) *sdk.Event {
	fields := map[string]sdk.Value{}
	maps.Copy(fields, e.Details)
	fields["name"] = sdk.StringValue(e.Name)
	fields["subject"] = sdk.StringValue(e.Subject)
	fields["state"] = sdk.StringValue(state)
	fields["severity"] = sdk.StringValue(e.Severity)
	fields["summary"] = sdk.StringValue(summary)
	fields["since"] = sdk.StringValue(formatTime(e.Since))
	fields["episode"] = sdk.StringValue(e.id)
	return &sdk.Event{
		Type:   e.eventType(),
		ID:     e.id + "/" + state,
		Site:   e.site,
		Input:  e.Input,
		Device: e.Device,
		Run:    e.Run,
		Time:   now,
		Fields: fields,
	}
}

func episodeOf(event *sdk.Event) *episode {
	text := func(field string) string { return event.Fields[field].String() }
	since, _ := time.Parse(time.RFC3339Nano, text("since")) // formatTime has written it.
	return &episode{
		id:      text("episode"),
		site:    event.Site,
		inStorm: event.Type == GroupedType,
		Alert: Alert{
			Key:      Key{Name: text("name"), Subject: text("subject")},
			Severity: text("severity"),
			Summary:  text("summary"),
			Since:    since,
			Input:    event.Input,
			Device:   event.Device,
			Run:      event.Run,
			Details:  event.Fields,
		},
	}
}

// episodes holds the episodes that are firing.
type episodes map[Key]*episode

// loadFiring returns the episodes that have fired and not resolved. After an error it returns those that it has found.
func loadFiring(r *store.Reader) (episodes, error) {
	events, err := r.Events.Unresolved()
	firing := episodes{}
	for _, event := range events {
		if IsAlert(event) {
			e := episodeOf(event)
			firing[e.Key] = e
		}
	}
	return firing, err
}

// where returns the episodes that match, in a fixed order.
func (all episodes) where(matches func(*episode) bool) []*episode {
	var found []*episode
	for _, e := range all {
		if matches(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(x, y *episode) int { return x.compare(y.Key) })
	return found
}

// whereAlert is like where, but leaves out the episodes that represent a storm, since those end only when the storm
// does.
func (all episodes) whereAlert(matches func(Alert) bool) []*episode {
	return all.where(func(e *episode) bool { return !e.standsForStorm() && matches(e.Alert) })
}

// alerts lists the firing alerts with the worst first. Alerts in a storm are not listed, but counted in the storm's
// alert.
func (all episodes) alerts() []Alert {
	alerts := []Alert{}
	grouped := map[Key]int{}
	for _, e := range all {
		if e.inStorm {
			grouped[stormKey(e.Name)]++
			continue
		}
		a := e.Alert
		if e.pending != nil {
			a.OverSince = e.pending.since.UTC()
		}
		alerts = append(alerts, a)
	}
	for i := range alerts {
		alerts[i].Grouped = grouped[alerts[i].Key]
	}
	slices.SortFunc(alerts, WorstFirst)
	return alerts
}
