package text

import (
	"strings"
	"testing"
)

func TestATableAlignsChineseNames(t *testing.T) {
	var out strings.Builder
	devices := NewTable(&out, "DEVICE", "USE")
	devices.Row("一号车间", 1)
	devices.Row("cafe\u0301", 2)
	if err := devices.Flush(); err != nil {
		t.Fatal(err)
	}

	want := "DEVICE    USE\n一号车间  1\ncafe\u0301      2\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
