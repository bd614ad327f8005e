// Package webhook is the output that posts alerts to a URL.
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
	maxAnswer = 64 << 10
	// A server that asks for a pause gets it, up to longestPause. One up to shortPause is no failure.
	shortPause, longestPause = 15 * time.Second, time.Hour
)

type output struct {
	config
	notify.Outbox

	client    *http.Client
	pace      *rate.Limiter
	notBefore time.Time
}

func (o *output) Validate() error { return errors.Join(o.validate(), o.Outbox.Validate()) }

// Open makes no request, since any would be a message.
func (o *output) Open(_ context.Context, env sdk.OutputEnv) error {
	trust, err := o.TLS.Load()
	if err != nil {
		return err
	}
	o.pace = rate.NewLimiter(rate.Every(o.dialect.every), o.dialect.burst)
	o.client = &http.Client{
		Timeout: o.Timeout,
		// Alerts are rare. With no idle connection, net/http never sends a request again by itself.
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, DisableKeepAlives: true},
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
	if err := o.await(ctx); err != nil {
		return err
	}
	a, err := o.post(ctx, m, body)
	if err != nil {
		return fmt.Errorf("no answer from %s: %s", o.target.Host, o.hide(err.Error()))
	}
	v := o.dialect.judge(a)
	if v.problem == "" {
		return nil
	}
	problem := fmt.Sprintf("%s answered %s%s", o.target.Host, notify.Clip(strings.Join(strings.Fields(o.hide(v.problem)), " "), 300), v.advice)
	if v.forGood {
		return notify.Refusal(problem)
	}
	o.notBefore = time.Now().Add(min(max(v.pause, a.retryAfter), longestPause))
	return errors.New(problem)
}

// await keeps to the service's rate, and to the pause that it has asked for.
func (o *output) await(ctx context.Context) error {
	pause := time.Until(o.notBefore)
	if pause > shortPause {
		return fmt.Errorf("%s has asked for a pause until %s", o.target.Host, o.notBefore.UTC().Format(time.RFC3339))
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return o.pace.Wait(ctx)
}

type answer struct {
	status     int
	body       []byte
	retryAfter time.Duration
}

func (o *output) post(ctx context.Context, m notify.Message, body []byte) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, o.URL, bytes.NewReader(body))
	if err != nil {
		return answer{}, err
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
		err = wrapper.Err // the wrapper has the URL
	}
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	// The status stands even if the rest is cut off, and a service's verdict is then seen to be missing.
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	return answer{resp.StatusCode, bytes.TrimSpace(text), retryAfter(resp.Header.Get("Retry-After"))}, nil
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseInt(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		return time.Until(at)
	}
	return 0
}
