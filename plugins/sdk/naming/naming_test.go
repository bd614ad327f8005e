package naming

import (
	"strings"
	"testing"
)

func TestRules(t *testing.T) {
	tests := []struct {
		check func(string) error
		name  string
		want  string // a part of the error, or "" for none
	}{
		{CheckText, "", ""},
		{CheckText, `C:\data 车间`, ""},
		{CheckText, "a\tb", "control character"},
		{CheckText, "a\u0085b", "control character"},
		{CheckText, `a\`, "ends in a backslash"},
		{CheckText, `a\ b`, "has a backslash before"},
		{CheckText, `a\\b`, "has a backslash before"},
		{CheckText, `a\=b`, "has a backslash before"},
		{Check, "time", ""},
		{Check, strings.Repeat("x", MaxBytes), ""},
		{Check, strings.Repeat("x", MaxBytes+1), "longer than the limit of 200 bytes"},
		{Check, " ", "the name is empty"},
		{CheckColumn, "events", ""},
		{CheckColumn, "Device_Time", "outputs write a column"},
		{CheckColumn, "_id", "starts with _"},
		{CheckColumn, "", "the name is empty"},
		{CheckInput, "time", ""},
		{CheckInput, "Outages", "outputs write a measurement"},
		{CheckInput, "#1", "starts with #"},
		{CheckInput, "_1", "starts with _"},
		{CheckOutput, "archive.2026", ""},
		{CheckOutput, "a/b", "cannot name a folder"},
		{CheckOutput, "..", "cannot name a folder"},
		{CheckOutput, "a\n", "control character"},
	}
	for _, test := range tests {
		err := test.check(test.name)
		if err == nil && test.want != "" {
			t.Errorf("%q is accepted, want an error with %q", test.name, test.want)
		}
		if err != nil && (test.want == "" || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%q is refused with %q, want %q", test.name, err, test.want)
		}
	}
}
