package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/rollcall-agent/rollcall/internal/testing/browser"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

// tab is a browser on one agent's console. Any error in the browser's own console fails the test.
type tab struct {
	*browser.Browser
	t *testing.T
}

// consoleHost is any kind of site, as far as a browser needs it.
type consoleHost interface {
	consoleURL() string
	SignInLink() (string, error)
}

func newTab(t *testing.T) *tab {
	testserver.Need(t, browser.Program)
	b, err := browser.Start(1200, 800)
	must(t, err)
	t.Cleanup(b.Close)
	return &tab{Browser: b, t: t}
}

func (b *tab) open(s consoleHost) {
	b.t.Helper()
	must(b.t, b.Open(s.consoleURL()))
}

// signIn opens the link that `rollcall status` prints.
func (b *tab) signIn(s consoleHost) {
	b.t.Helper()
	s.consoleURL()
	link, err := s.SignInLink()
	must(b.t, err)
	must(b.t, b.Open(link))
}

// assertNoErrors fails on every error so far, but for those that contain an expected text.
func (b *tab) assertNoErrors(expected ...string) {
	b.t.Helper()
	for _, e := range b.Errors() {
		if !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(e, text) }) {
			b.t.Errorf("in the browser's console: %s", e)
		}
	}
}

// awaitJS waits until a JavaScript expression is true.
func (b *tab) awaitJS(format string, args ...any) {
	b.t.Helper()
	if err := b.Await(fmt.Sprintf(format, args...)); err != nil {
		b.t.Fatalf("%v\n%q", err, b.Errors())
	}
}

// awaitText waits until one element shows all the texts. Runs of white space count as one space.
func (b *tab) awaitText(selector string, texts ...string) {
	b.t.Helper()
	b.awaitJS("%s", findElementJS(selector, texts...))
}

// findElementJS returns JavaScript that finds the first enabled element that shows all the texts.
func findElementJS(selector string, texts ...string) string {
	test := "true"
	for _, text := range texts {
		test += fmt.Sprintf(` && e.innerText.replace(/\s+/g, " ").includes(%q)`, text)
	}
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => !e.disabled && %s)", selector, test)
}

func (b *tab) click(selector string, texts ...string) {
	b.t.Helper()
	b.awaitJS("(%s.click(), true)", findElementJS(selector, texts...))
}

// awaitCount waits until the selector matches n elements.
func (b *tab) awaitCount(selector string, n int) {
	b.t.Helper()
	b.awaitJS("document.querySelectorAll(%q).length === %d", selector, n)
}

// enter types a value into a field, or selects it in a menu that has it.
func (b *tab) enter(selector, value string) {
	b.t.Helper()
	b.awaitJS(`((e, v) => (e.value = v, e.value === v && ["input", "change"].map((name) => e.dispatchEvent(new Event(name)))))(document.querySelector(%q), %q)`, selector, value)
}

// awaitCharts waits until so many charts have pixels in a colour of their lines or marks.
func (b *tab) awaitCharts(selector string, n int, colour [3]int) {
	b.t.Helper()
	b.awaitJS(`[...document.querySelectorAll(%q)].filter((c) => c.getContext("2d").getImageData(0, 0, c.width, c.height).data
		.some((alpha, i, d) => i %% 4 === 3 && alpha > 60 && Math.hypot(d[i - 3] - %d, d[i - 2] - %d, d[i - 1] - %d) < 12)).length === %d`,
		selector+" canvas", colour[0], colour[1], colour[2], n)
}

// These are the colours of the charts, as red, green and blue.
var (
	lineBlue        = [3]int{0x1d, 0x6f, 0xa5}
	otherOrange     = [3]int{0xd9, 0x8a, 0}
	backfilledGreen = [3]int{0, 0x80, 0x5e}
	suspectYellow   = [3]int{0xe9, 0xa1, 0x16}
)

// checkPage checks that the page has had no error, has no element made of hostile text, and fits a phone.
func (b *tab) checkPage() {
	b.t.Helper()
	b.awaitCount("main img, main script, #notices img", 0)
	must(b.t, b.Do(chromedp.EmulateViewport(360, 700)))
	b.awaitJS("innerWidth === 360 && document.documentElement.scrollWidth <= 360")
	must(b.t, b.Do(chromedp.EmulateViewport(1200, 800)))
	b.assertNoErrors()
}

// interceptFetch gives the page's requests whose address contains a text to a JavaScript
// function, in place of fetch. It can call plainFetch. The heartbeat goes on.
func (b *tab) interceptFetch(part, handler string) {
	b.t.Helper()
	b.awaitJS(`window.plainFetch ??= fetch, window.diverted = 0,
		window.fetch = (url, init) => (url.includes(%q) ? (diverted++, (%s)(url, init)) : plainFetch(url, init))`, part, handler)
}

func (b *tab) restoreFetch() {
	b.t.Helper()
	b.awaitJS("window.fetch = plainFetch")
}

// navigate goes to a page of the console without loading the console again.
func (b *tab) navigate(address string) {
	b.t.Helper()
	b.awaitJS("location.hash = %q", "#/"+address)
}

// assertNoText fails if an element shows one of the texts at this moment.
func (b *tab) assertNoText(selector string, texts ...string) {
	b.t.Helper()
	shown, err := browser.Eval[string](b.Browser, "document.querySelector('"+selector+"').innerText")
	must(b.t, err)
	shown = oneLine(shown)
	for _, text := range texts {
		if strings.Contains(shown, text) {
			b.t.Errorf("%s shows %q: %s", selector, text, shown)
		}
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// hostile is markup, a glob and a part of a URL.
const hostile = `<img src=x onerror=alert(1)>[a]*&to=#?`
