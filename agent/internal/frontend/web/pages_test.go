package web

import (
	"io/fs"
	"regexp"
	"slices"
	"testing"
)

func TestEveryPhraseHasItsChinese(t *testing.T) {
	find := func(file, pattern string) [][]string {
		text, err := embedded.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
	}
	blanks := func(phrase string) []string {
		return slices.Sorted(slices.Values(regexp.MustCompile(`\{\d\}`).FindAllString(phrase, -1)))
	}
	used := map[string]bool{}
	for _, m := range find("console/lib/zh.js", `(?m)^  "(.*)": "(.*)",$`) {
		used[m[1]] = false
		if !slices.Equal(blanks(m[1]), blanks(m[2])) {
			t.Errorf("%q has other blanks than %q", m[2], m[1])
		}
	}
	for _, pattern := range []string{"console/*.js", "console/lib/*.js", "console/pages/*.js", "console/reports/*.js"} {
		files, _ := fs.Glob(embedded, pattern) // the patterns are sound
		for _, file := range files {
			for _, m := range find(file, `\bt\("([^"]*)"`) {
				if _, known := used[m[1]]; !known {
					t.Errorf("%s: zh.js lacks %q", file, m[1])
				}
				used[m[1]] = true
			}
		}
	}
	for phrase, is := range used {
		if !is {
			t.Errorf("no page says %q", phrase)
		}
	}
}
