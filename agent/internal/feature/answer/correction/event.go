package correction

import (
	"cmp"
	"encoding"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// undoSuffix ends the id of the event that undoes a correction.
const undoSuffix = "/undo"

// Event returns the record of a correction or, if it is undone, of its undoing. That
// repeats the correction, whose own event can be in another member's store.
func (c Correction) Event() *sdk.Event {
	e := &sdk.Event{
		Type:   store.EventCorrection,
		ID:     store.EventCorrection + "/" + url.PathEscape(c.Site) + "/" + c.ID,
		Site:   c.Site,
		Input:  c.Input,
		Device: c.Device,
		Time:   c.Recorded,
		Fields: map[string]sdk.Value{},
	}
	texts := map[string]string{
		"correction": c.ID, "action": string(c.Kind), "state": "standing", "point": c.Point,
		"at": formatTime(c.At), "period_from": formatTime(c.From), "period_to": formatTime(c.To),
		"old": formatNumber(c.Old), "new": formatNumber(c.New), "factor": c.Factor.String(), "new_name": c.NewName,
		"reason": c.Reason, "by": c.By, "address": c.Address, "recorded": formatTime(c.Recorded),
	}
	if u := c.Undone; u != nil {
		e.ID += undoSuffix
		e.Time = u.Recorded
		maps.Copy(texts, map[string]string{
			"state":         "undone",
			"undo_reason":   u.Reason,
			"undo_by":       u.By,
			"undo_address":  u.Address,
			"undo_recorded": formatTime(u.Recorded),
		})
	}
	for name, text := range texts {
		if text != "" {
			e.Fields[name] = sdk.StringValue(text)
		}
	}
	return e
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func formatNumber(number *decimal.Decimal) string {
	if number == nil {
		return ""
	}
	return number.String()
}

// fieldReader reads an event's fields, and keeps the first error.
type fieldReader struct {
	fields map[string]sdk.Value
	err    error
}

func (r *fieldReader) text(name string) string {
	if value, ok := r.fields[name]; ok {
		return value.String()
	}
	return ""
}

func (r *fieldReader) parse(name string, into encoding.TextUnmarshaler) (given bool) {
	text := r.text(name)
	if text != "" {
		r.err = cmp.Or(r.err, into.UnmarshalText([]byte(text)))
	}
	return text != ""
}

func (r *fieldReader) number(name string) *decimal.Decimal {
	var number decimal.Decimal
	if !r.parse(name, &number) {
		return nil
	}
	return &number
}

func fromEvent(e *sdk.Event) (Correction, error) {
	r := fieldReader{fields: e.Fields}
	c := Correction{
		ID:      r.text("correction"),
		Kind:    Kind(r.text("action")),
		Site:    e.Site,
		Input:   e.Input,
		Device:  e.Device,
		Point:   r.text("point"),
		Old:     r.number("old"),
		New:     r.number("new"),
		NewName: r.text("new_name"),
		Reason:  r.text("reason"),
		By:      r.text("by"),
		Address: r.text("address"),
	}
	r.parse("at", &c.At)
	r.parse("period_from", &c.From)
	r.parse("period_to", &c.To)
	r.parse("factor", &c.Factor)
	r.parse("recorded", &c.Recorded)
	if strings.HasSuffix(e.ID, undoSuffix) {
		c.Undone = &Undoing{Reason: r.text("undo_reason"), By: r.text("undo_by"), Address: r.text("undo_address")}
		r.parse("undo_recorded", &c.Undone.Recorded)
	}
	if r.err != nil {
		return c, fmt.Errorf("reading the event %s: %w", e.ID, r.err)
	}
	return c, nil
}

// Lost is the corrections that damage has taken, of which only the ids and the devices are known.
// It is an error until each is undone, since figures made without them would look right.
type Lost []Correction

func (l Lost) Error() string {
	text := "damage to events.db has taken these corrections, so figures would be wrong:"
	for _, c := range l {
		text += fmt.Sprintf("\n  %s, of %s in %s", c.ID, c.Device, c.Input)
	}
	return text + "\nRestore a backup. Or give each up with `rollcall correct undo ID` on the agent that has lost it, and make it again; " +
		"an output that takes events has what it said"
}

// Load returns the corrections of a store. If some are lost, it returns the rest and [Lost].
func Load(reader *store.Reader) (List, error) {
	events, lostEvents, err := reader.Events.Corrections()
	if err != nil {
		return nil, err
	}
	var list List
	for _, e := range events {
		c, err := fromEvent(e)
		if err != nil {
			return nil, err
		}
		list = append(list, c)
	}
	for _, eventID := range slices.Sorted(maps.Keys(lostEvents)) {
		list = append(list, remainsOf(eventID, lostEvents[eventID]))
	}
	list = list.With(nil)

	var lost Lost
	list = slices.DeleteFunc(list, func(c Correction) bool {
		isLost := c.Kind == "" && c.Undone == nil
		if isLost {
			lost = append(lost, c)
		}
		return isLost
	})
	if lost != nil {
		return list, lost
	}
	return list, nil
}

// remainsOf returns what is known of a lost event. It has no Kind.
func remainsOf(eventID string, listed store.ListedCorrection) Correction {
	name, isUndo := strings.CutSuffix(strings.TrimPrefix(eventID, store.EventCorrection+"/"), undoSuffix)
	escapedSite, id, _ := strings.Cut(name, "/")
	site, _ := url.PathUnescape(escapedSite) // Event has escaped it
	c := Correction{ID: id, Site: site, Input: listed.Input, Device: listed.Device}
	if isUndo {
		c.Undone = &Undoing{Reason: "(the record of who undid it, and why, was lost to damage)"}
	}
	return c
}
