// Package browser drives a headless Chromium, for the console's tests and its benchmark.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Program is looked for on the path.
const Program = "chromium"

// timeout bounds each step. It is long, since tests assert no speed.
const timeout = time.Minute

// Browser is a Chromium with one tab.
type Browser struct {
	// Tab is the context for chromedp's own actions.
	Tab context.Context
	// Close ends Chromium, and removes its profile.
	Close func()

	mu     sync.Mutex
	errors []string
}

// Start starts a Chromium that speaks English, and reaches nothing but 127.0.0.1.
func Start(width, height int64) (*Browser, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(Program),
		chromedp.StartTimeout(timeout),
		chromedp.DisableGPU,
		chromedp.Flag("accept-lang", "en"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	process, stopProcess := chromedp.NewExecAllocator(context.Background(), options...)

	b := &Browser{}
	tab, closeTab := chromedp.NewContext(process, chromedp.WithListener(b.recordErrors))
	b.Tab = tab
	b.Close = func() {
		closeTab()
		stopProcess()
	}
	if err := chromedp.Do(tab, chromedp.EmulateViewport(width, height)); err != nil {
		b.Close()
		return nil, fmt.Errorf("starting %s: %w", Program, err)
	}
	return b, nil
}

func (b *Browser) recordErrors(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled: // The pages never log, so any message is an error.
		text, _ := json.Marshal(e.Args) // they came as JSON
		b.errors = append(b.errors, fmt.Sprintf("console.%s: %s", e.Type, text))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			b.errors = append(b.errors, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

// Errors returns what has appeared in the browser's console since the last call:
// exceptions, failed requests and breaches of the content policy.
func (b *Browser) Errors() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	list := b.errors
	b.errors = nil
	return list
}

// Do runs actions, and gives up after a minute.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(b.Tab, timeout)
	defer cancel()
	return chromedp.Do(ctx, steps...)
}

// Open loads an address afresh, even if only its fragment is new.
func (b *Browser) Open(url string) error {
	return b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Print returns the page as a PDF on A4 paper, with no backgrounds, as a browser prints by default.
func (b *Browser) Print() ([]byte, error) {
	ctx, cancel := context.WithTimeout(b.Tab, timeout)
	defer cancel()
	result, err := chromedp.Call(ctx, page.PrintToPDF, page.PrintToPDFParams{PaperWidth: 8.27, PaperHeight: 11.69})
	if err != nil {
		return nil, fmt.Errorf("printing: %w", err)
	}
	return result.Data, nil
}

// Eval returns the value of a JavaScript expression, or of the promise that it makes.
func Eval[T any](b *Browser, expression string) (T, error) {
	ctx, cancel := context.WithTimeout(b.Tab, timeout)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Await waits until an expression is truthy. One that throws, or meets a reload, is tried again.
func (b *Browser) Await(expression string) error {
	deadline := time.Now().Add(timeout)
	for {
		holds, err := Eval[bool](b, "!!("+expression+")")
		if holds {
			return nil
		}
		if time.Now().After(deadline) {
			text, _ := Eval[string](b, "location.href + '\\n' + document.body.innerText") // only to explain the failure
			return fmt.Errorf("gave up waiting for %s (error: %s) at %s", expression, fmt.Sprint(err), text)
		}
		time.Sleep(40 * time.Millisecond)
	}
}
