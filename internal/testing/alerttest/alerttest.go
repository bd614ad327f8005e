// Package alerttest makes the alert events that the tests of notifying outputs send.
package alerttest

import (
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// Alert returns the event in which the nth device's alert is "firing" or "resolved".
func Alert(n int, state, summary string) *sdk.Event {
	episode := fmt.Sprint("plant/alert/device_down/d", n)
	e := &sdk.Event{
		Type:   "alert",
		ID:     episode + "/" + state,
		Site:   "plant",
		Input:  "env",
		Device: fmt.Sprint("d", n),
		Time:   outputtest.Slot(n),
		Fields: map[string]sdk.Value{},
	}
	for name, text := range map[string]string{
		"name":     "device_down",
		"state":    state,
		"severity": "critical",
		"summary":  summary,
		"episode":  episode,
		"since":    "2026-01-05T08:00:00Z",
		"tag_room": "A",
	} {
		e.Fields[name] = sdk.StringValue(text)
	}
	if state == "resolved" {
		e.Fields["until"] = sdk.StringValue(time.Date(2026, 1, 5, 8, 1, 30, 0, time.UTC).Format(time.RFC3339))
	}
	return e
}

// Alerts returns count firing alerts, whose summaries are "number 0." and so on.
func Alerts(count int) (records []sdk.Record) {
	for n := range count {
		records = append(records, Alert(n, "firing", fmt.Sprintf("number %d.", n)))
	}
	return records
}

// Odd is a name that would be markup, a header or a mention if it did not stay text.
const Odd = "\"泵\\ <!channel> <@all> & {{.ID}}\r\nBcc: x@example.com\r\n.\r\n"
