package correction

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
)

var (
	start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	now   = start.AddDate(0, 2, 0)
)

func hour(n float64) time.Time { return start.Add(time.Duration(n * float64(time.Hour))) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectError takes an empty text for no error.
func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

// parse reads times as durations since start.
func parse(q Request) (Correction, error) {
	return q.Parse(now, func(_, typed string) (time.Time, error) {
		d, err := time.ParseDuration(typed)
		return start.Add(d), err
	})
}

// mustParse completes a request that must be well formed.
func mustParse(t *testing.T, id string, q Request) Correction {
	t.Helper()
	q.Input = "meters"
	q.Reason = "a test"
	if q.Device == "" {
		q.Device = "m1"
	}

	c, err := parse(q)
	must(t, err)
	c.ID = id
	return c
}

func TestFactorsAreReadExactly(t *testing.T) {
	for typed, want := range map[string]string{
		"4/3": "4/3", "600 / 5": "600/5", "1.25": "1.25", "-1": "-1", "1/-2": "-1/2", "30%": "30/100", ".5": "0.5",
		"": "", "4/0": "", "1,25": "", "4/3/2": "", "1e999999999": "", "NaN": "", "x2": "",
	} {
		got, err := ratio.ParseFraction(typed)
		if got.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q and %v, want %q", typed, got, err, want)
		}
	}
}

func TestARequestThatIsWrongInItselfIsRefused(t *testing.T) {
	tests := []struct {
		request Request
		wantErr string
	}{
		{Request{Kind: "swap"}, "the kind must be"},
		{Request{Kind: Exchange, Old: "5"}, "needs --at and --new"},
		{Request{Kind: Exclude, From: "0h", To: "1h", Factor: "2"}, "exclude takes no --fact"},
		{Request{Kind: Rename, NewName: "m2", Point: "energy"}, "rename takes no --point"},
		{Request{Kind: Exchange, At: "9000h", Old: "5", New: "0"}, "in the future"},
		{Request{Kind: Exchange, At: "1h", Old: "182,34", New: "0"}, `"182,34" is not a numb`},
		{Request{Kind: Scale, From: "0h", To: "1h", Factor: "0/3"}, "cannot be 0"},
		{Request{Kind: Scale, From: "0h", To: "1h", Factor: "5/5"}, "changes nothing"},
		{Request{Kind: Exclude, From: "1h", To: "1h"}, "--from must be before"},
		{Request{Kind: Exclude, From: "-2000000h", To: "1h"}, "between the years"},
		{Request{Kind: Rename, NewName: "m1 "}, "the name that the device"},
		{Request{Kind: Rename, NewName: "a\nb"}, "no control character"},
		{Request{Kind: Accept, At: "1h", Signature: Signature{Reason: " "}}, "needs --reason"},
		{Request{Kind: Accept, At: "1h", Signature: Signature{Reason: strings.Repeat("表", 1001)}}, "can have 1000 characters"},
	}
	for _, test := range tests {
		q := test.request
		q.Input = "meters"
		q.Device = "m1"
		if q.Reason == "" {
			q.Reason = "a test"
		}
		_, err := parse(q)
		expectError(t, err, test.wantErr)
	}
}

func TestACorrectionIsUndoneOnce(t *testing.T) {
	list := List{mustParse(t, "abcd", Request{Kind: Accept, At: "1h"})}
	undone, err := list.Undo(UndoRequest{ID: "ABCD"}, now)
	must(t, err)
	for _, joined := range []List{list.With(List{undone}), List{undone}.With(list)} {
		if len(joined) != 1 || len(joined.Standing()) != 0 {
			t.Errorf("two stores' lists join to %+v", joined)
		}
		_, err = joined.Undo(UndoRequest{ID: "abcd"}, now)
		expectError(t, err, "already undone")
	}

	_, err = list.Undo(UndoRequest{ID: "abce"}, now)
	expectError(t, err, "there is no correction")
}
