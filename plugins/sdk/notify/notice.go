// Package notify is what the outputs that tell people share: the wording of an
// event, and the memory of what has been sent, since a message cannot be taken back.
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

// lineBytes bounds one line, whatever a plugin or a device has said.
const lineBytes = 900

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
	switch {
	case !n.isAlert():
		return line(strings.TrimSpace(fmt.Sprintf("%s %s %s", n.Type, n.Input, cmp.Or(n.Device, n.Run))))
	case n.Field("superseded_by") != "": // which must not read as an all-clear
		return line("SUPERSEDED: " + n.Field("summary"))
	case n.Field("state") == "resolved":
		return line("RESOLVED: " + n.Field("summary"))
	}
	return line(strings.ToUpper(n.Field("severity")) + ": " + n.Field("summary"))
}

// details has what the title does not say.
func (n Notice) details() (lines []string) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, line(label+": "+text))
		}
	}
	if !n.isAlert() {
		add("Time", n.clock(n.Time))
		for _, name := range slices.Sorted(maps.Keys(n.Fields)) {
			add(name, n.Field(name))
		}
		return lines
	}
	add("Alert", n.Field("name"))
	since, _ := time.Parse(time.RFC3339, n.Field("since")) // or else the zero time, which is left out
	until, _ := time.Parse(time.RFC3339, n.Field("until"))
	add("Since", n.clock(since))
	if until.After(since) && !since.IsZero() {
		add("Until", fmt.Sprintf("%s (%v)", n.clock(until), until.Sub(since).Round(time.Second)))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Fields)) {
		if tag, ok := strings.CutPrefix(name, "tag_"); ok {
			add(tag, n.Field(name))
		}
	}
	return lines
}

func (n Notice) clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(n.zone).Format("2006-01-02 15:04:05 -07:00")
}

// entry is the notice's line in a digest.
func (n Notice) entry() string { return n.clock(n.Time) + "  " + n.Title() }

// Message is one notice, or a digest of several.
type Message []Notice

// Subject is one line. It begins with the program's name, which a filter or a robot's keyword can rely on.
func (m Message) Subject() string {
	what := m[0].Title()
	if len(m) > 1 {
		what = fmt.Sprintf("%d events", len(m))
		if !slices.ContainsFunc(m, func(n Notice) bool { return !n.isAlert() }) {
			firing := len(slices.DeleteFunc(slices.Clone(m), func(n Notice) bool { return n.Field("state") != "firing" }))
			what = fmt.Sprintf("alerts: %d fired, %d resolved", firing, len(m)-firing)
			if slices.ContainsFunc(m, func(n Notice) bool { return n.Field("state") == "firing" && n.Field("severity") == "critical" }) {
				what = "CRITICAL " + what
			}
		}
	}
	return fmt.Sprintf("[Rollcall %s] %s", line(m[0].Site), what)
}

// Text is the subject, and the details on further lines.
func (m Message) Text() string {
	lines := []string{m.Subject()}
	if len(m) == 1 {
		return strings.Join(append(lines, m[0].details()...), "\n")
	}
	for _, n := range m {
		lines = append(lines, n.entry())
	}
	return strings.Join(lines, "\n")
}

// line keeps foreign text from beginning a line of its own, or turning the rest around.
func line(text string) string {
	return Clip(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text), lineBytes)
}

// Clip cuts a text to so many bytes, between two characters.
func Clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	end := bytes - len("...")
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}
