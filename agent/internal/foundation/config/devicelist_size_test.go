package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestAListCannotGrowWithoutBound(t *testing.T) {
	rows := func(n int, cell string) string {
		var list strings.Builder
		list.WriteString("name,address,note\n")
		for i := range n {
			fmt.Fprintf(&list, "d%d,a,%s\n", i, cell)
		}
		return list.String()
	}
	long := strings.Repeat("x", 100_000)

	_, mistakes := load(t, listed, "d.csv", rows(200, "${file:long.txt}"), "long.txt", long)
	expectMistakes(t, mistakes, "d.csv: by line 169, the ${…} in its cells stand for more than the limit of 16 MiB")

	_, mistakes = load(t, listed+"tags = { plan = '"+long+"' }", "d.csv", rows(2000, "a"))
	expectMistakes(t, mistakes, "d.csv: the tags of its 2000 devices take more than the limit of 128 MiB")

	_, mistakes = load(t, listed, "d.csv", rows(5000, "${"))
	if len(mistakes) > maxListMistakes+1 || !strings.Contains(mistakes[len(mistakes)-1].Message, "the rest of the list") {
		t.Errorf("%d mistakes, ending with %v", len(mistakes), mistakes[len(mistakes)-1])
	}
}
