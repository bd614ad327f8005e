package alert

import (
	"cmp"
	"log/slog"
	"maps"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// journal begins and ends episodes, and makes an event of each change. The board's lock guards it.
type journal struct {
	log     *slog.Logger
	outbox  *outbox
	site    string
	origin  origin
	firing  episodes
	history history
}

func (j *journal) fire(a Alert, inStorm bool, now time.Time) *episode {
	e := &episode{Alert: a, site: j.site, inStorm: inStorm}
	e.Summary = j.origin.prefix(a.Name, a.Summary)
	e.Severity = cmp.Or(a.Severity, Warning)
	e.Since = j.history.distinctSince(a.Key, cmp.Or(a.Since, now).UTC())
	e.id = e.makeID()
	j.firing[a.Key] = e
	j.emit(e, Firing, e.event(Firing, e.Summary, now))
	return e
}

// end resolves an episode whose trouble lasted until a time.
func (j *journal) end(e *episode, summary string, until, now time.Time) {
	delete(j.firing, e.Key)
	event := e.event(Resolved, j.origin.prefix(e.Name, summary), now)
	event.Fields["until"] = sdk.StringValue(formatTime(until))
	j.emit(e, Resolved, event)
}

// supersede ends an episode without saying that its trouble is over. It goes on under the alert with that subject.
func (j *journal) supersede(e *episode, summary, subject string, now time.Time) {
	details := map[string]sdk.Value{"superseded_by": sdk.StringValue(subject)}
	maps.Copy(details, e.Details)
	e.Details = details
	j.end(e, summary, now, now)
}

// refire calls end, which must end the episode, and then begins another for the same trouble. This does not count as a
// relapse.
func (j *journal) refire(e *episode, inStorm bool, now time.Time, end func()) {
	a := e.Alert
	past := j.history.byKey[e.Key]
	end()
	j.history.byKey[e.Key] = past
	next := j.fire(a, inStorm, now)
	next.pending = e.pending
}

func (j *journal) emit(e *episode, state string, event *sdk.Event) {
	j.origin.label(event)
	j.history.record(e, state, event.Time)
	summary := event.Fields["summary"].String()
	j.outbox.add(event)

	if e.inStorm || e.Name == config.DeviceDown { // The poller logs a device that is down.
		return
	}
	if state == Firing {
		j.log.Warn("alert firing", "name", e.Name, "summary", summary)
		return
	}
	j.log.Info("alert resolved", "name", e.Name, "summary", summary)
}
