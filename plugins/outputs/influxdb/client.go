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
	"strings"

	"github.com/klauspost/compress/gzip"
)

// maxAnswer bounds how much of an answer is read.
const maxAnswer = 1 << 20

// client makes the requests, and knows nothing of records.
type client struct {
	config *config
	http   *http.Client
	url    *url.URL
	zip    *gzip.Writer // nil unless requests are compressed
}

func newClient(c *config) (*client, error) {
	u, err := c.writeURL()
	if err != nil {
		return nil, err
	}
	trust, err := c.TLS.Load()
	if err != nil {
		return nil, err
	}
	cl := &client{config: c, url: u, http: &http.Client{
		Timeout:   c.Timeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust},
		// Following a redirect turns the POST into a GET, whose success stores nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if c.Gzip {
		cl.zip, err = gzip.NewWriterLevel(nil, gzip.BestSpeed)
	}
	return cl, err
}

// write sends lines. It creates the database only when told that it is
// missing, so a user who may do nothing but write is never asked for more.
func (c *client) write(ctx context.Context, lines []byte) (answer, error) {
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}}
	if c.zip != nil {
		var packed bytes.Buffer
		c.zip.Reset(&packed)
		_, err := c.zip.Write(lines)
		if err = errors.Join(err, c.zip.Close()); err != nil {
			return answer{}, err
		}
		lines = packed.Bytes()
		header.Set("Content-Encoding", "gzip")
	}
	a, err := c.post(ctx, c.url, header, lines)
	if err != nil || !a.databaseMissing() || c.config.version() != 1 || !c.config.CreateDatabase {
		return a, err
	}
	if err := c.createDatabase(ctx); err != nil {
		return answer{}, fmt.Errorf("the database %q is missing and cannot be created; have an administrator create it: %w", c.config.Database, err)
	}
	return c.post(ctx, c.url, header, lines)
}

func (c *client) createDatabase(ctx context.Context) error {
	name := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(c.config.Database)
	form := url.Values{"q": {`CREATE DATABASE "` + name + `"`}}
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	a, err := c.post(ctx, c.url.ResolveReference(&url.URL{Path: "query"}), header, []byte(form.Encode()))
	if err != nil {
		return err
	}
	if a.status != http.StatusOK || a.page || a.message != "" {
		return errors.New(c.describe(a))
	}
	log.Printf("created the database %q", c.config.Database)
	return nil
}

func (c *client) post(ctx context.Context, u *url.URL, header http.Header, body []byte) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	req.Header = header.Clone()
	req.Header.Set("User-Agent", "rollcall")
	if scheme, credentials := c.config.authorization(); scheme != "" {
		req.Header.Set("Authorization", scheme+" "+credentials)
	}
	// Writing twice is harmless, so net/http may send the request again when it
	// finds an idle connection closed. A nil value says so without being sent.
	req.Header["Idempotency-Key"] = nil
	resp, err := c.http.Do(req)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // the wrapper repeats the address
		}
		return answer{}, fmt.Errorf("no answer: %w", err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err != nil {
		return answer{}, fmt.Errorf("reading the answer: %w", err)
	}
	a := parseAnswer(resp.StatusCode, resp.Header.Get("Content-Type"), text)
	a.header = resp.Header
	return a, nil
}

// failure returns the error for an answer that makes the data wait.
func (c *client) failure(a answer) error {
	return errors.New(c.describe(a) + a.advice())
}

// describe puts an answer on one short line, without the secrets that a proxy may echo.
func (c *client) describe(a answer) string {
	text := a.message
	_, credentials := c.config.authorization()
	for _, secret := range []string{credentials, c.config.Password} {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	const keep = 200 // at each end: the cause comes after the line that a server quotes
	if runes := []rune(text); len(runes) > 2*keep {
		text = string(runes[:keep]) + " … " + string(runes[len(runes)-keep:])
	}
	status := strings.TrimSpace(fmt.Sprintf("%d %s", a.status, http.StatusText(a.status)))
	switch {
	case a.page:
		return status + ", with a web page"
	case text == "":
		return status
	}
	return status + ": " + strings.Join(strings.Fields(text), " ")
}
