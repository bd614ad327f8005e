package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

func TestRecordsAsJSONLines(t *testing.T) {
	source := &Source{Site: "plant-1", Input: "env", Device: "th-001", Tags: map[string]string{"room": "A"},
		Points: []Point{{Name: "temperature", Type: Float}, {Name: "humidity", Type: Float}}}
	slot := time.Date(2026, 1, 5, 16, 0, 0, 0, time.FixedZone("CST", 8*3600))
	reading := func(temperature float64, change func(*Reading)) Record {
		r := &Reading{
			Source:      source,
			Slot:        slot,
			CollectedAt: slot.Add(31 * time.Millisecond),
			Revision:    1,
			Flags:       CollectorTime,
			Values:      []Value{FloatValue(temperature), FloatValue(53.8)},
		}
		change(r)
		return r
	}
	const head = `{"kind":"reading","site":"plant-1","input":"env","device":"th-001",` +
		`"slot":"2026-01-05T08:00:00Z","collected_at":"2026-01-05T08:00:00.031Z","revision":1,`
	tests := []struct {
		name   string
		record Record
		want   string
	}{
		{
			name:   "a Good reading",
			record: reading(30, func(*Reading) {}),
			want: head + `"quality":"Good","flags":["collector_time"],"tags":{"room":"A"},` +
				`"values":{"temperature":30.0,"humidity":53.8}}`,
		},
		{
			name:   "a suspect value",
			record: reading(120.5, func(r *Reading) { r.SetProblem(0, UncertainEngineeringUnitsExceeded, "above 85") }),
			want: head + `"quality":"UncertainEngineeringUnitsExceeded","flags":["collector_time"],"tags":{"room":"A"},` +
				`"values":{"humidity":53.8},` +
				`"problems":{"temperature":{"quality":"UncertainEngineeringUnitsExceeded","value":120.5,"reason":"above 85"}}}`,
		},
		{
			name: "a failed poll",
			record: reading(0, func(r *Reading) {
				clear(r.Values)
				r.failRemaining(Errorf(BadTimeout, "no answer in 2s"))
			}),
			want: head + `"quality":"BadTimeout","reason":"no answer in 2s","flags":["collector_time"],"tags":{"room":"A"},` +
				`"values":{}}`,
		},
		{
			name: "an outage",
			record: &Outage{
				Source:  source,
				From:    slot,
				To:      slot.Add(time.Minute),
				Quality: BadOutOfService,
				Reason:  "the agent was not running",
			},
			want: `{"kind":"outage","site":"plant-1","input":"env","device":"th-001",` +
				`"from":"2026-01-05T08:00:00Z","to":"2026-01-05T08:01:00Z",` +
				`"quality":"BadOutOfService","reason":"the agent was not running"}`,
		},
	}

	for _, test := range tests {
		if got := string(test.record.AppendJSON(nil)); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.name, got, test.want)
		}
	}
}

func TestValuesAsJSON(t *testing.T) {
	got, err := json.Marshal([]Value{
		FloatValue(-3),
		FloatValue(1e21),
		FloatValue(1e-7),
		IntValue(math.MinInt64),
		UintValue(math.MaxUint64),
		BoolValue(true),
		StringValue("a\"\\\n\xff°"),
		{},
	})
	if want := `[-3.0,1e+21,1e-07,-9223372036854775808,18446744073709551615,true,"a\"\\\n�°",null]`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestQualitiesAgreeWithTheWireAndUnsetIsNotGood(t *testing.T) {
	for number, name := range wire.Quality_name {
		q := Quality(number)
		if number > 0 && !strings.EqualFold(q.String(), strings.ReplaceAll(name, "_", "")) {
			t.Errorf("%d is %v here and %s on the wire", number, q, name)
		}
		// OPC UA keeps the severity in the top two bits.
		if severity := []string{"Good", "Uncertain", "Bad"}[q.Code()>>30]; !strings.HasPrefix(q.String(), severity) {
			t.Errorf("%v has the code %#x", q, q.Code())
		}
	}
	if Quality(0).String() != "Bad" || Quality(200).String() != "Bad" {
		t.Error("an unset or unknown quality is not Bad")
	}
}

func TestQualityOfErrors(t *testing.T) {
	for err, want := range map[error]Quality{
		fmt.Errorf("reading: %w", Errorf(BadDeviceFailure, "jammed")): BadDeviceFailure,
		Errorf(Good, "no error is Good"):                              BadCommunicationError,
		context.DeadlineExceeded:                                      BadTimeout,
		&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}:         BadTimeout,
		&net.OpError{Op: "dial", Err: errors.New("refused")}:          BadNoCommunication,
		errors.New("garbled"):                                         BadCommunicationError,
	} {
		if got := QualityOf(err); got != want {
			t.Errorf("%v: got %v, want %v", err, got, want)
		}
	}
}
