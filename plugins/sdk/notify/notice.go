// Package notify is for outputs that send alerts to people, such as by mail or chat. It words each
// event, and remembers what has been sent, since a message cannot be taken back.
//
// Embed an [Outbox] in the output, and serve it with [Options]. Call the outbox's Validate and Open
// from the output's own. In Write, call [Outbox.Write] with a function that sends one [Message].
package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxLineBytes bounds one line, whatever a plugin or a device has said.
const maxLineBytes = 900

// Notice is an event on its way to people.
type Notice struct {
	*sdk.Event
	zone  *time.Location
	index int // in its batch
}

// Field returns a field as text, and "" for one that the event lacks.
func (n Notice) Field(name string) string { return n.Fields[name].String() }

func (n Notice) isAlert() bool { return n.Field("state") != "" && n.Field("summary") != "" }

// Title is one line, such as "CRITICAL: env/th-001 is down: no answer in 2s".
func (n Notice) Title() string {
	if !n.isAlert() {
		title := fmt.Sprintf("%s %s %s", n.Type, n.Input, cmp.Or(n.Device, n.Run))
		return sanitizeLine(strings.TrimSpace(title))
	}
	label := strings.ToUpper(n.Field("severity"))
	switch {
	case n.Field("superseded_by") != "":
		label = "SUPERSEDED" // This must not read as an all-clear.
	case n.Field("state") == "resolved":
		label = "RESOLVED"
	}
	return sanitizeLine(label + ": " + n.Field("summary"))
}

// details has what the title does not say.
func (n Notice) details() (lines []string) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, sanitizeLine(label+": "+text))
		}
	}
	if !n.isAlert() {
		add("Time", n.formatTime(n.Time))
		for _, name := range slices.Sorted(maps.Keys(n.Fields)) {
			add(name, n.Field(name))
		}
		return lines
	}
	add("Alert", n.Field("name"))
	// A time that does not parse is zero, and is left out.
	since, _ := time.Parse(time.RFC3339, n.Field("since"))
	until, _ := time.Parse(time.RFC3339, n.Field("until"))
	add("Since", n.formatTime(since))
	if until.After(since) && !since.IsZero() {
		add("Until", fmt.Sprintf("%s (%v)", n.formatTime(until), until.Sub(since).Round(time.Second)))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Fields)) {
		if tag, ok := strings.CutPrefix(name, "tag_"); ok {
			add(tag, n.Field(name))
		}
	}
	return lines
}

func (n Notice) formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(n.zone).Format("2006-01-02 15:04:05 -07:00")
}

// digestLine is the notice's line in a digest.
func (n Notice) digestLine() string { return n.formatTime(n.Time) + "  " + n.Title() }

// Message is one notice, or a digest of several.
type Message []Notice

// Subject is one line. It begins with the program's name, which a filter or a robot's keyword can rely on.
func (m Message) Subject() string {
	return fmt.Sprintf("[Rollcall %s] %s", sanitizeLine(m[0].Site), m.headline())
}

func (m Message) headline() string {
	if len(m) == 1 {
		return m[0].Title()
	}
	firing := 0
	critical := false
	for _, n := range m {
		if !n.isAlert() {
			return fmt.Sprintf("%d events", len(m))
		}
		if n.Field("state") == "firing" {
			firing++
			critical = critical || n.Field("severity") == "critical"
		}
	}
	headline := fmt.Sprintf("alerts: %d fired, %d resolved", firing, len(m)-firing)
	if critical {
		return "CRITICAL " + headline
	}
	return headline
}

// Text is the subject, and the details on further lines.
func (m Message) Text() string {
	lines := []string{m.Subject()}
	if len(m) == 1 {
		return strings.Join(append(lines, m[0].details()...), "\n")
	}
	for _, n := range m {
		lines = append(lines, n.digestLine())
	}
	return strings.Join(lines, "\n")
}

// sanitizeLine replaces control characters and clips the text, so that text from a device or a plugin cannot start a
// new line or reverse the writing direction.
func sanitizeLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
	return Clip(text, maxLineBytes)
}

// Clip cuts a text to at most maxBytes, between two characters, and ends it with "..." if it did.
// maxBytes must leave room for those dots.
func Clip(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	end := maxBytes - len("...")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}
