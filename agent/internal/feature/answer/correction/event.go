package correction

import (
	"encoding"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// undoSuffix ends the id of the event that undoes a correction.
const undoSuffix = "/undo"

// Event returns the event of a correction or, if it is undone, of its undoing. An undo event repeats the correction's
// fields, since the original event can be in another store.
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
		"correction":  c.ID,
		"action":      string(c.Kind),
		"state":       "standing",
		"point":       c.Point,
		"at":          formatTime(c.At),
		"period_from": formatTime(c.From),
		"period_to":   formatTime(c.To),
		"old":         formatNumber(c.Old),
		"new":         formatNumber(c.New),
		"factor":      c.Factor.String(),
		"new_name":    c.NewName,
		"reason":      c.Reason,
		"by":          c.By,
		"address":     c.Address,
		"recorded":    formatTime(c.Recorded),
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
	if text == "" {
		return false
	}
	if err := into.UnmarshalText([]byte(text)); err != nil && r.err == nil {
		r.err = err
	}
	return true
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
