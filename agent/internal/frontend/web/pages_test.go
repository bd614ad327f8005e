package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"
)

var (
	translationPattern = regexp.MustCompile(`(?m)^  "(.*)": "(.*)",$`)
	phrasePattern      = regexp.MustCompile(`\bt\("([^"]*)"`)
	blankPattern       = regexp.MustCompile(`\{\d\}`)
)

func findInPage(t *testing.T, name string, pattern *regexp.Regexp) [][]string {
	t.Helper()
	text, err := embedded.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return pattern.FindAllStringSubmatch(string(text), -1)
}

func blanksOf(phrase string) []string {
	return slices.Sorted(slices.Values(blankPattern.FindAllString(phrase, -1)))
}

func TestEveryPhraseHasItsChinese(t *testing.T) {
	used := map[string]bool{}
	for _, match := range findInPage(t, "console/lib/zh.js", translationPattern) {
		used[match[1]] = false
		if !slices.Equal(blanksOf(match[1]), blanksOf(match[2])) {
			t.Errorf("%q has other blanks than %q", match[2], match[1])
		}
	}

	for _, pattern := range []string{"console/*.js", "console/lib/*.js", "console/pages/*.js", "console/reports/*.js"} {
		names, _ := fs.Glob(embedded, pattern) // the patterns are sound
		for _, name := range names {
			for _, match := range findInPage(t, name, phrasePattern) {
				if _, ok := used[match[1]]; !ok {
					t.Errorf("%s: zh.js lacks %q", name, match[1])
				}
				used[match[1]] = true
			}
		}
	}

	for phrase, isUsed := range used {
		if !isUsed {
			t.Errorf("no page says %q", phrase)
		}
	}
}

func TestOnlyPagesAreServedAndABrowserCanKeepThem(t *testing.T) {
	mux := http.NewServeMux()
	addPages(mux)
	fetch := func(path, etag string) *httptest.ResponseRecorder {
		request := httptest.NewRequest(http.MethodGet, path, nil)
		request.Header.Set("If-None-Match", etag)
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, request)
		return response
	}

	for path, want := range map[string]string{"/": pageTypes[".html"], "/lib/zh.js": pageTypes[".js"]} {
		first := fetch(path, "")
		if got := first.Header().Get("Content-Type"); first.Code != http.StatusOK || got != want {
			t.Errorf("%s: %d, of type %s", path, first.Code, got)
		}
		if second := fetch(path, first.Header().Get("ETag")); second.Code != http.StatusNotModified {
			t.Errorf("%s again: %d", path, second.Code)
		}
	}
	for _, path := range []string{"/lib/", "/vendor/uplot.d.ts"} {
		if response := fetch(path, ""); response.Code != http.StatusNotFound {
			t.Errorf("%s: %d", path, response.Code)
		}
	}
}
