// Package alert tells when something breaks, and when it is whole again. An alert
// is two events, "firing" and "resolved", and the store's events are all its state.
//
// Board keeps the alerts; the rest of the package decides what to raise.
package alert

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The types of event.
const (
	EventType = "alert"
	// GroupedType is for an alert of a storm, which is told only as one of many.
	GroupedType = "grouped_alert"
)

// The states of an alert, which end its events' ids.
const (
	Firing   = "firing"
	Resolved = "resolved"
)

// The severities.
const (
	Warning  = "warning"
	Critical = "critical"
)

// Key tells an alert from the others that are firing.
type Key struct {
	Name string `json:"name"`
	// Subject is what it is about, such as "env/th-001" or an output's name.
	Subject string `json:"subject"`
}

// Alert is something that is wrong.
type Alert struct {
	Key
	Severity string `json:"severity"`
	// Summary says it all in a sentence.
	Summary string `json:"summary"`
	// Since is when the trouble began; by default, when the alert is raised.
	Since  time.Time `json:"since"`
	Input  string    `json:"input,omitempty"`
	Device string    `json:"device,omitempty"`
	Run    string    `json:"run,omitempty"`
	// OverSince is set while the trouble is over, and an alert that has relapsed waits to see whether it stays so.
	OverSince time.Time `json:"over_since,omitzero"`
	// Members counts the alerts that this one stands for in a storm.
	Members int `json:"members,omitempty"`
	// Member names the agent that has raised it, where another member of its fleet lists it.
	Member string `json:"member,omitempty"`
	// Details are further fields of its events.
	Details map[string]sdk.Value `json:"-"`
}

// episode is an alert from its firing to its resolving.
type episode struct {
	Alert
	id      string
	site    string // under which it fired
	grouped bool
	// ending is set while the trouble is over, and the alert waits to see whether it stays so.
	ending *ending
}

type ending struct {
	summary string
	at, due time.Time
}

func (e *episode) eventType() string {
	if e.grouped {
		return GroupedType
	}
	return EventType
}

// name gives the episode its id. It is made of what is wrong and since when, so finding that again gives the same.
func (e *episode) name(site string) {
	e.site = site
	e.id = strings.Join([]string{url.PathEscape(site), e.eventType(), url.PathEscape(e.Name), url.PathEscape(e.Subject), stamp(e.Since)}, "/")
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (e *episode) event(state, summary string, now time.Time) *sdk.Event {
	fields := map[string]sdk.Value{}
	maps.Copy(fields, e.Details)
	for name, text := range map[string]string{"name": e.Name, "subject": e.Subject, "state": state, "severity": e.Severity,
		"summary": summary, "since": stamp(e.Since), "episode": e.id} {
		fields[name] = sdk.StringValue(text)
	}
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
	since, _ := time.Parse(time.RFC3339Nano, text("since")) // as stamp wrote it
	return &episode{
		id:      text("episode"),
		site:    event.Site,
		grouped: event.Type == GroupedType,
		Alert: Alert{
			Key:      Key{text("name"), text("subject")},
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

// IsAlert reports whether an event is an alert's, grouped or not.
func IsAlert(event *sdk.Event) bool { return event.Type == EventType || event.Type == GroupedType }

func unresolved(r *store.Reader) (map[Key]*episode, error) {
	events, err := r.Unanswered("/"+Firing, "/"+Resolved)
	episodes := map[Key]*episode{}
	for _, event := range events {
		if IsAlert(event) {
			e := episodeOf(event)
			episodes[e.Key] = e
		}
	}
	return episodes, err
}

// Stored returns the alerts that are firing as far as a store knows, as [Board.Firing] does.
func Stored(r *store.Reader) ([]Alert, error) {
	episodes, err := unresolved(r)
	return list(episodes), err
}

func list(episodes map[Key]*episode) []Alert {
	alerts := []Alert{}
	members := map[Key]int{}
	for _, e := range episodes {
		if e.grouped {
			members[Key{e.Name, stormSubject}]++
		} else {
			alerts = append(alerts, e.Alert)
			if e.ending != nil {
				alerts[len(alerts)-1].OverSince = e.ending.at.UTC()
			}
		}
	}
	for i, a := range alerts {
		alerts[i].Members = members[a.Key]
	}
	slices.SortFunc(alerts, WorstFirst)
	return alerts
}

// WorstFirst orders alerts with the critical and then the newest first.
func WorstFirst(a, b Alert) int { // "critical" sorts before "warning"
	return cmp.Or(cmp.Compare(a.Severity, b.Severity), b.Since.Compare(a.Since), a.compare(b.Key))
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Name, other.Name), cmp.Compare(k.Subject, other.Subject))
}
