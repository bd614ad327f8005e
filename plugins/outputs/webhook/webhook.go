// Package webhook is the output that posts alerts to a URL.
//
// The package notify decides what is sent and remembers it. Start at output.send, which posts one
// message. What each service expects is in dialect.go, and what its responses mean in outcome.go.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// Serve runs the program as the output "webhook".
func Serve() {
	sdk.ServeOutput[output]("webhook", notify.Options("Posts alerts to a URL, Slack, DingTalk, WeCom or Feishu")...)
}

const (
	maxResponseBytes = 64 << 10
	// maxProblemBytes bounds how much of a response an error quotes.
	maxProblemBytes = 300

	// maxPause bounds the pause that a server can ask for.
	maxPause = time.Hour
	// maxInlinePause is the longest pause that a write waits for. A longer one fails the write.
	maxInlinePause = 15 * time.Second
)

type output struct {
	config
	notify.Outbox

	client    *http.Client
	limiter   *rate.Limiter
	notBefore time.Time
}

func (o *output) Validate() error { return errors.Join(o.validate(), o.Outbox.Validate()) }

// Open makes no request, since any request would post a message.
func (o *output) Open(_ context.Context, env sdk.OutputEnv) error {
	tlsConfig, err := o.TLS.Load()
	if err != nil {
		return err
	}
	o.limiter = rate.NewLimiter(rate.Every(o.dialect.interval), o.dialect.burst)
	o.client = &http.Client{
		Timeout: o.Timeout,
		// Alerts are rare. With no idle connection, net/http never sends a request again by itself.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true},
		// Following a redirect turns the POST into a GET, whose success delivers nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return o.Outbox.Open(env)
}

func (o *output) Close() error { return nil }

func (o *output) Write(ctx context.Context, b *sdk.Batch) error {
	return o.Outbox.Write(ctx, b, o.dialect.digestBytes, o.send)
}

func (o *output) send(ctx context.Context, m notify.Message) error {
	body, err := o.body(m)
	if err != nil {
		return notify.Refusal(err.Error())
	}
	if err := o.waitForRateLimit(ctx); err != nil {
		return err
	}
	resp, err := o.post(ctx, m, body)
	if err != nil {
		return fmt.Errorf("no answer from %s: %s", o.target.Host, o.redact(err.Error()))
	}

	result := o.dialect.classify(resp)
	if result.problem == "" {
		return nil
	}
	oneLine := strings.Join(strings.Fields(o.redact(result.problem)), " ")
	problem := fmt.Sprintf("%s answered %s%s", o.target.Host, notify.Clip(oneLine, maxProblemBytes), result.advice)
	if result.permanent {
		return notify.Refusal(problem)
	}
	pause := max(result.pause, resp.retryAfter)
	o.notBefore = time.Now().Add(min(pause, maxPause))
	return errors.New(problem)
}

// waitForRateLimit waits until the service's rate limit, and any pause that it has asked for, allow a request.
func (o *output) waitForRateLimit(ctx context.Context) error {
	pause := time.Until(o.notBefore)
	if pause > maxInlinePause {
		return fmt.Errorf("%s has asked for a pause until %s", o.target.Host, o.notBefore.UTC().Format(time.RFC3339))
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return o.limiter.Wait(ctx)
}

type response struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func (o *output) post(ctx context.Context, m notify.Message, body []byte) (response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, o.URL, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	req.Header.Set("Content-Type", o.contentType())
	req.Header.Set("User-Agent", "rollcall")
	if len(m) == 1 {
		req.Header.Set("Idempotency-Key", strconv.Quote(url.PathEscape(m[0].ID)))
	}
	for name, value := range o.Headers {
		req.Header.Set(name, value)
	}
	if o.Secret != "" && o.dialect.signRequest != nil {
		o.dialect.signRequest(req, body, o.Secret)
	}
	resp, err := o.client.Do(req)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper quotes the URL, which is a secret.
	}
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	// The status still counts if the body is cut off. For a service that reports in the body, the missing code is then
	// treated as a failure.
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	return response{
		status:     resp.StatusCode,
		body:       bytes.TrimSpace(text),
		retryAfter: retryAfter(resp.Header.Get("Retry-After")),
	}, nil
}

// retryAfter reads the header Retry-After, which holds either seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}
