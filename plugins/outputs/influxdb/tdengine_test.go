package influxdb

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// openTDengine starts a mock that answers as TDengine does: the first line for
// which fault has a message fails the whole request, with the status 500.
func openTDengine(t *testing.T, fault func(line string) string) (*mock, *countingOutput) {
	m := newMock(t, func(_ *http.Request, lines []string) (int, string) {
		message := ""
		if len(lines) == 0 {
			message = "[0x3002] line num is invalid"
		}
		for _, line := range lines {
			if message == "" {
				message = fault(line)
			}
		}
		if message == "" {
			return http.StatusNoContent, ""
		}
		body, _ := json.Marshal(keys{"code": "internal error", "message": message})
		return http.StatusInternalServerError, string(body)
	})
	return m, open(t, m.URL, keys{"path": "/influxdb/v1/write"})
}

func TestTDenginesBadLinesBecomeDeadLetters(t *testing.T) {
	for _, message := range []string{
		"[0x3004] the type is not the same like before:a=true",
		"[0x21f] invalid key or key is too long than 64:a=true",
		"[0x3002] invalid data:,a=true",
		"[0x3002] invalid value:,a=true",
		"[0x203] smlParseValue error:true",
		"[0x20a] measure is empty or too large than 192",
		"[0x60b] Timestamp data out of range",
		"[0x263c] Duplicated column names",
		"[0x263e] Row length exceeds max length",
		"[0x2642] Invalid binary/nchar column/tag length",
	} {
		t.Run(message, func(t *testing.T) {
			m, o := openTDengine(t, func(line string) string {
				if isBad(line) {
					return message
				}
				return ""
			})
			records, bad := mostlyGood(100, 61)
			o.Refuses(records, message, bad...)
			m.expect(t, 98)
		})
	}
}

func TestTDenginesOwnTroublesMakeDataWait(t *testing.T) {
	for message, want := range map[string]string{
		"[0x388] Database not exist":           "CREATE DATABASE",
		"[0x357] Authentication failure":       "Authentication failure",
		"[0xb] Unable to establish connection": "Unable to establish connection",
		"[0x383] Invalid database name":        "Invalid database name",
		"[0x12b] No disk space":                "No disk space",
	} {
		m := newMock(t, func(*http.Request, []string) (int, string) {
			return http.StatusInternalServerError, `{"code":"internal error","message":"` + message + `"}`
		})
		open(t, m.URL, keys{"path": "/influxdb/v1/write"}).Waits(want, readings(10)...)
	}
}

func TestTDengineGetsTheOtherPointsOfAReading(t *testing.T) {
	long := strings.Repeat("温", 22)
	for reason, spoil := range map[string]func(*sdk.Reading){
		"longer than 64 bytes": func(r *sdk.Reading) { r.Source.Points[0].Name = long },
		"line break":           func(r *sdk.Reading) { r.SetString(0, "two\nlines") },
		"field type conflict":  func(r *sdk.Reading) { r.SetBool(0, true) },
	} {
		t.Run(reason, func(t *testing.T) {
			m, o := openTDengine(t, func(line string) string {
				_, fields, _ := strings.Cut(line, " ")
				switch {
				case strings.Contains(line, long):
					return "[0x21f] invalid key or key is too long than 64:" + fields
				case strings.Count(line, `"`)%2 == 1:
					return "[0x3002] only one quote:" + line
				case isBad(line):
					return "[0x3002] SML:0x1 smlGenerateSchemaAction point type and db type mismatch. db type: 7, point type: 1, key: " + fields
				}
				return ""
			})
			var records []sdk.Record
			var all []int
			for i := range 500 {
				r := reading(i, sdk.FloatValue(1), sdk.FloatValue(2))
				spoil(r)
				records = append(records, r)
				all = append(all, i)
			}
			o.Refuses(records, reason, all...)
			m.expect(t, 500)
			if slices.ContainsFunc(m.stored, func(line string) bool { return !strings.Contains(line, " b=2,") }) {
				t.Errorf("the first line is %q", m.stored[0])
			}
			if o.requests > 30 {
				t.Errorf("it took %d requests", o.requests)
			}
		})
	}
}
