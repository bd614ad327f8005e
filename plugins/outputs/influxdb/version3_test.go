package influxdb

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// version3 answers as InfluxDB 3 does when fault has a message for some lines.
func version3(t *testing.T, status int, fault func(line string) string) *mock {
	return newMock(t, func(_ *http.Request, lines []string) (int, string) {
		var named []keys
		for i, line := range joinQuotedLines(lines) {
			if message := fault(line); message != "" {
				named = append(named, keys{"original_line": line, "line_number": i + 1, "error_message": message})
			}
		}
		if named == nil {
			return http.StatusNoContent, ""
		}
		body, _ := json.Marshal(keys{"error": "partial write of line protocol occurred", "data": named})
		return status, string(body)
	})
}

// joinQuotedLines counts lines as InfluxDB 3 does, for which a line break inside quotes ends none.
func joinQuotedLines(lines []string) (joined []string) {
	var current string
	for _, line := range lines {
		current += line
		if strings.Count(current, `"`)%2 == 0 {
			joined = append(joined, current)
			current = ""
		}
	}
	return joined
}

func TestALimitOfVersion3MakesDataWaitAndIsNamed(t *testing.T) {
	for _, message := range []string{
		"Update to schema would exceed number of columns per table limit of 500 columns",
		"Update to schema would exceed number of tag columns per table limit of 250 columns",
		"Update to schema would exceed number of tables limit: attempted to create table but already have 2000 table(s) (limit: 2000)",
	} {
		var raised atomic.Bool
		m := version3(t, http.StatusUnprocessableEntity, func(line string) string {
			if strings.HasPrefix(line, "wide,") && !raised.Load() {
				return message
			}
			return ""
		})
		wide := reading(0, sdk.FloatValue(1))
		wide.Source.Input = "wide"
		records := append(readings(100), wide)
		o := open(t, m.URL, keys{"version": 3})
		o.Waits(message, records...)
		o.Waits(`the table "wide"`, records...)
		if o.requests > 3 {
			t.Errorf("two tries took %d requests", o.requests)
		}
		raised.Store(true)
		o.Store(records...)
		m.expect(t, 101)
	}
}

// Each request to InfluxDB 3 takes a second, so their number decides whether a backlog drains.
func TestVersion3TakesTwoRequestsForABatchWithAChangedPoint(t *testing.T) {
	m := version3(t, http.StatusBadRequest, func(line string) string {
		if strings.Contains(line, "a=1.5") {
			return "invalid column type for column 'a', expected iox::column_type::field::integer, got iox::column_type::field::float"
		}
		return ""
	})
	var records []sdk.Record
	var all []int
	for i := range 1000 {
		records = append(records, reading(i, sdk.FloatValue(1.5), sdk.StringValue("two\nlines")))
		all = append(all, i)
	}
	o := open(t, m.URL, keys{"version": 3})
	o.Refuses(records, `"a" of "env" is integer`, all...)
	o.requests = 0
	o.Refuses(records, `"a" of "env" is integer`, all...)
	if o.requests != 2 {
		t.Errorf("it took %d requests", o.requests)
	}
	if stored := strings.Count(strings.Join(m.stored, ""), `b="two`); stored != 2000 {
		t.Errorf("the other point arrived %d times, want 2000", stored)
	}
}
