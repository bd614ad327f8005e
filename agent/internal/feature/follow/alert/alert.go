// Package alert reports when something breaks, and when it works again. An alert is two events, "firing" and
// "resolved". The package keeps no other state on disk than those events.
//
// Start with [Monitor], which decides what to raise from live readings (devices.go, rules.go), the ledger
// (completeness.go), the agent's own state (health.go) and the store's other events (events.go).
// Its [Board] keeps the alerts that are firing, and stores their events.
package alert

import (
	"cmp"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The types of event.
const (
	EventType = "alert"
	// GroupedType is for an alert of a storm, which is reported only as one of many.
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
	// OverSince is when the trouble ended, for an alert that has come back repeatedly and so resolves only after a
	// delay.
	OverSince time.Time `json:"over_since,omitzero"`
	// Grouped counts the alerts that this one stands for in a storm.
	Grouped int `json:"members,omitempty"`
	// Origin names the agent that has raised it, in a list that another agent has put together.
	Origin string `json:"member,omitempty"`
	// Details are further fields of its events.
	Details map[string]sdk.Value `json:"-"`
}

// IsAlert reports whether an event is an alert's, grouped or not.
func IsAlert(event *sdk.Event) bool { return event.Type == EventType || event.Type == GroupedType }

// Stored returns the alerts that are firing according to a store's events, in the same form as [Board.Firing].
func Stored(r *store.Reader) ([]Alert, error) {
	firing, err := loadFiring(r)
	return firing.alerts(), err
}

// WorstFirst orders alerts with the critical and then the newest first.
func WorstFirst(a, b Alert) int {
	return cmp.Or(
		cmp.Compare(a.Severity, b.Severity), // "critical" sorts before "warning".
		b.Since.Compare(a.Since),
		a.compare(b.Key),
	)
}

func (k Key) compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Name, other.Name), cmp.Compare(k.Subject, other.Subject))
}

// formatDuration writes 5m for 5m0s, and 1h for 1h0m0s.
func formatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
