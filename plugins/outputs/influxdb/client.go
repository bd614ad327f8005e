package influxdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
)

// maxResponseBytes bounds how much of a response is read.
const maxResponseBytes = 1 << 20

// client makes the requests, and knows nothing of records. It makes one at a time.
type client struct {
	config     *config
	http       *http.Client
	url        *url.URL
	compressor *gzip.Writer // nil unless requests are compressed

	// joined is the memory of the last request's lines.
	joined []byte
	// openBodies counts the bodies that net/http has not closed. It may go on reading one after an early answer.
	openBodies atomic.Int32
}

func newClient(c *config) (*client, error) {
	u, err := c.writeURL()
	if err != nil {
		return nil, err
	}
	tlsConfig, err := c.TLS.Load()
	if err != nil {
		return nil, err
	}
	httpClient := &http.Client{
		Timeout:   c.Timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig},
		// Following a redirect turns the POST into a GET, whose success stores nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var compressor *gzip.Writer
	if c.Gzip {
		compressor, err = gzip.NewWriterLevel(nil, gzip.BestSpeed)
		if err != nil {
			return nil, err
		}
	}
	return &client{config: c, http: httpClient, url: u, compressor: compressor}, nil
}

// joinLines returns the lines as one text, which is valid until the next call.
func (c *client) joinLines(lines []line) []byte {
	if c.openBodies.Load() > 0 {
		c.joined = nil
	}
	size := 0
	for _, l := range lines {
		size += len(l.text)
	}

	c.joined = slices.Grow(c.joined[:0], size)
	for _, l := range lines {
		c.joined = append(c.joined, l.text...)
	}
	return c.joined
}

// countedBody is a request's body that counts among a client's open ones until it is closed.
type countedBody struct {
	io.Reader
	uncount func()
}

func (b countedBody) Close() error {
	b.uncount()
	return nil
}

// setBody gives a request a body that is counted, and can be sent again.
func (c *client) setBody(req *http.Request, body []byte) {
	if len(body) == 0 {
		return
	}
	open := func() io.ReadCloser {
		c.openBodies.Add(1)
		return countedBody{Reader: bytes.NewReader(body), uncount: sync.OnceFunc(func() { c.openBodies.Add(-1) })}
	}
	req.ContentLength = int64(len(body))
	req.Body = open()
	req.GetBody = func() (io.ReadCloser, error) { return open(), nil }
}

// write sends lines. It creates the database only when told that it is
// missing, so a user who may do nothing but write is never asked for more.
func (c *client) write(ctx context.Context, body []byte) (response, error) {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	if c.compressor != nil {
		var err error
		body, err = c.compress(body)
		if err != nil {
			return response{}, err
		}
		header.Set("Content-Encoding", "gzip")
	}

	resp, err := c.post(ctx, c.url, header, body)
	if err != nil {
		return response{}, err
	}
	mayCreate := c.config.version() == 1 && c.config.CreateDatabase
	if !resp.databaseMissing() || !mayCreate {
		return resp, nil
	}
	if err := c.createDatabase(ctx); err != nil {
		return response{}, fmt.Errorf("the database %q is missing and cannot be created; have an administrator create it: %w",
			c.config.Database, err)
	}
	return c.post(ctx, c.url, header, body)
}

func (c *client) compress(body []byte) ([]byte, error) {
	var compressed bytes.Buffer
	c.compressor.Reset(&compressed)
	if _, err := c.compressor.Write(body); err != nil {
		return nil, err
	}
	if err := c.compressor.Close(); err != nil {
		return nil, err
	}
	return compressed.Bytes(), nil
}

func (c *client) createDatabase(ctx context.Context) error {
	name := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(c.config.Database)
	form := url.Values{"q": {`CREATE DATABASE "` + name + `"`}}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	resp, err := c.post(ctx, c.url.ResolveReference(&url.URL{Path: "query"}), header, []byte(form.Encode()))
	if err != nil {
		return err
	}
	if resp.status != http.StatusOK || resp.isHTML || resp.message != "" {
		return errors.New(c.describe(resp))
	}
	log.Printf("created the database %q", c.config.Database)
	return nil
}

func (c *client) post(ctx context.Context, u *url.URL, header http.Header, body []byte) (response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), http.NoBody)
	if err != nil {
		return response{}, err
	}
	c.setBody(req, body)
	req.Header = header.Clone()
	req.Header.Set("User-Agent", "rollcall")
	if scheme, credentials := c.config.authorization(); scheme != "" {
		req.Header.Set("Authorization", scheme+" "+credentials)
	}
	// Writing twice is harmless, so net/http may send the request again when it
	// finds an idle connection closed. A nil value says so without being sent.
	req.Header["Idempotency-Key"] = nil
	httpResp, err := c.http.Do(req)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // The wrapper repeats the address.
		}
		return response{}, fmt.Errorf("no answer: %w", err)
	}
	defer httpResp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(httpResp.Body, maxResponseBytes))
	if err != nil {
		return response{}, fmt.Errorf("reading the answer: %w", err)
	}
	resp := parseResponse(httpResp.StatusCode, httpResp.Header.Get("Content-Type"), text)
	resp.header = httpResp.Header
	return resp, nil
}

// failure returns the error for a response that makes the data wait.
func (c *client) failure(resp response) error {
	return errors.New(c.describe(resp) + resp.advice())
}

// describe puts a response on one short line, without the secrets that a proxy may echo.
func (c *client) describe(resp response) string {
	text := resp.message
	_, credentials := c.config.authorization()
	for _, secret := range []string{credentials, c.config.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	// Both ends of a long message are kept, since the cause comes after the line that a server quotes.
	const keep = 200
	if runes := []rune(text); len(runes) > 2*keep {
		text = string(runes[:keep]) + " … " + string(runes[len(runes)-keep:])
	}
	status := strings.TrimSpace(fmt.Sprintf("%d %s", resp.status, http.StatusText(resp.status)))
	switch {
	case resp.isHTML:
		return status + ", with a web page"
	case text == "":
		return status
	}
	return status + ": " + strings.Join(strings.Fields(text), " ")
}
