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

const patience = time.Minute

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
	b := &Browser{}
	process, end := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(Program), chromedp.StartTimeout(patience), chromedp.DisableGPU, chromedp.Flag("accept-lang", "en"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	tab, closeTab := chromedp.NewContext(process, chromedp.WithListener(b.hear))
	b.Tab, b.Close = tab, func() {
		closeTab()
		end()
	}
	if err := chromedp.Do(tab, chromedp.EmulateViewport(width, height)); err != nil {
		b.Close()
		return nil, fmt.Errorf("starting %s: %w", Program, err)
	}
	return b, nil
}

func (b *Browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.errors = append(b.errors, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled: // the pages have nothing to say there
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
func (b *Browser) Errors() (list []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	list = b.errors
	b.errors = nil
	return list
}

// Do runs actions, and gives up after a minute.
func (b *Browser) Do(steps ...chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	return chromedp.Do(ctx, steps...)
}

// Open loads an address afresh, even if only its fragment is new.
func (b *Browser) Open(url string) error {
	return b.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// Print returns the page as a PDF on A4 paper, with no backgrounds, as a browser prints by default.
func (b *Browser) Print() ([]byte, error) {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	result, err := chromedp.Call(ctx, page.PrintToPDF, page.PrintToPDFParams{PaperWidth: 8.27, PaperHeight: 11.69})
	if err != nil {
		return nil, fmt.Errorf("printing: %w", err)
	}
	return result.Data, nil
}

// Eval returns the value of a JavaScript expression, or of the promise that it makes.
func Eval[T any](b *Browser, expression string) (T, error) {
	ctx, cancel := context.WithTimeout(b.Tab, patience)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Await waits until an expression is truthy. One that throws, or meets a reload, is tried again.
func (b *Browser) Await(expression string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(40 * time.Millisecond) {
		holds, err := Eval[bool](b, "!!("+expression+")")
		if holds {
			return nil
		}
		if time.Now().After(deadline) {
			text, _ := Eval[string](b, "location.href + '\\n' + document.body.innerText") // only to explain the failure
			return fmt.Errorf("gave up waiting for %s (error: %s) at %s", expression, fmt.Sprint(err), text)
		}
	}
}
