package cli

import (
	"strings"
	"testing"
)

func TestATableAlignsChineseNames(t *testing.T) {
	var out strings.Builder
	table := newTable(&out, "DEVICE", "USE")
	table.row("一号车间", 1)
	table.row("cafe\u0301", 2)
	if err := table.end(); err != nil {
		t.Fatal(err)
	}
	if want := "DEVICE    USE\n一号车间  1\ncafe\u0301      2\n"; out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
