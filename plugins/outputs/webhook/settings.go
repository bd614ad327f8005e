package webhook

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
	"github.com/rollcall-agent/rollcall/plugins/sdk/tlsconfig"
)

type config struct {
	URL         string             `toml:"url" help:"where to post" required:"true" secret:"true" example:"\"${WEBHOOK_URL}\""`
	Format      string             `help:"json posts each event as it is; the others post text to that service's robot" default:"json" choices:"json,slack,dingtalk,wecom,feishu"`
	Template    string             `help:"a Go template for the body, in place of the event; what it inserts is escaped for content_type" example:"'{\"text\": \"{{.Text}}\"}'"`
	ContentType string             `help:"that of the template's body: JSON, which is the default, XML, HTML, a form or plain text" example:"\"text/plain\""`
	Secret      string             `help:"signs each request, for json, dingtalk and feishu" secret:"true" example:"\"${WEBHOOK_SECRET}\""`
	Headers     map[string]string  `help:"further headers" secret:"true" example:"{ Authorization = \"Bearer ${WEBHOOK_TOKEN}\" }"`
	Timeout     time.Duration      `help:"how long one request may take" default:"10s"`
	TLS         tlsconfig.Settings `toml:"tls" help:"how an https server is trusted, and how to prove who is calling"`

	target   *url.URL
	dialect  dialect
	template *bodyTemplate
}

// validate never quotes the URL or a header's value.
func (c *config) validate() error {
	errs := []error{c.TLS.Validate()}
	refuse := func(when bool, key, message string) {
		if when {
			errs = append(errs, sdk.Invalid(key, "%s", message))
		}
	}
	var err error
	c.dialect = dialects[c.Format]
	c.target, err = url.Parse(c.URL)
	switch {
	case err != nil || c.target.Hostname() == "" || c.target.Scheme != "http" && c.target.Scheme != "https":
		refuse(c.URL != "", "url", `give an address that begins with "https://" or "http://"`) // the agent reports a missing one
	default:
		refuse(c.target.Scheme == "http" && c.TLS != tlsconfig.Settings{}, "tls", "it has no effect unless url starts with https://")
		errs = append(errs, c.matchService())
	}
	for name, value := range c.Headers {
		refuse(!httpguts.ValidHeaderFieldName(name), "headers", "a header's name can have only letters, digits and hyphens")
		refuse(!httpguts.ValidHeaderFieldValue(value), "headers", "a header's value has a line break or another control character")
		refuse(strings.EqualFold(name, "Content-Type"), "headers", "set content_type instead, so that the template is escaped for it")
	}
	refuse(c.Secret != "" && c.dialect.signRequest == nil && c.dialect.signBody == nil, "secret", "that service has no signatures; its URL is the secret")
	refuse(c.ContentType != "" && (c.Template == "" || c.Format != "json"), "content_type", "it is for a template, with the format json")
	refuse(c.Timeout <= 0, "timeout", "it must be above zero")
	if c.Template != "" {
		c.dialect.digestBytes = 0
		c.template, err = parseTemplate(c.Template, c.contentType(), c.dialect.inert)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// matchService compares the format with the service that the URL names. These
// services answer a body that they do not understand with 200.
func (c *config) matchService() error {
	var format string
	switch strings.ToLower(c.target.Hostname()) {
	case "oapi.dingtalk.com":
		format = "dingtalk"
	case "qyapi.weixin.qq.com":
		format = "wecom"
	case "open.feishu.cn", "open.larksuite.com":
		format = "feishu"
	}
	if format == "" || format == c.Format {
		return nil
	}
	if format == "feishu" && c.Format == "json" && c.Template != "" {
		// A template can make a body that Feishu takes, and only the answers need its rules.
		c.dialect.judge = feishu.judge
		return nil
	}
	return sdk.Invalid("url", "that service needs format = %q", format)
}

func (c *config) contentType() string {
	return cmp.Or(c.ContentType, "application/json; charset=utf-8")
}

// body returns an error for a message that can never be sent.
func (c *config) body(m notify.Message) ([]byte, error) {
	render := c.dialect.body
	if c.template != nil {
		render = c.template.render
	}
	body, err := render(m)
	if err != nil {
		return nil, err
	}
	if c.Secret != "" && c.dialect.signBody != nil {
		body, err = c.dialect.signBody(body, c.Secret)
		if err != nil {
			return nil, err
		}
	}
	if c.dialect.maxBody > 0 && len(body) > c.dialect.maxBody {
		return nil, fmt.Errorf("its body has %d bytes, and the service takes no more than %d", len(body), c.dialect.maxBody)
	}
	return body, nil
}

// hide takes out the parts of the secrets, which the agent knows only whole. A
// server's error page often repeats the path that it was asked for.
func (c *config) hide(text string) string {
	const telling = 6 // a shorter part is no token, and is in ordinary words
	password, _ := c.target.User.Password()
	parts := []string{c.Secret, password, base64.StdEncoding.EncodeToString([]byte(c.target.User.Username() + ":" + password))}
	parts = slices.Concat(parts, strings.Split(c.target.Path, "/"), strings.Split(c.target.EscapedPath(), "/"))
	for pair := range strings.SplitSeq(c.target.RawQuery, "&") {
		value := pair[strings.Index(pair, "=")+1:]
		meant, _ := url.QueryUnescape(value) // or else there is no such spelling
		parts = append(parts, value, meant)
	}
	for _, value := range c.Headers {
		parts = append(parts, strings.Fields(value)...)
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	if whole := c.target.RequestURI(); whole != "/" {
		text = strings.ReplaceAll(text, whole, "(secret)")
	}
	for _, part := range parts {
		if len(part) >= telling && part != "secret" {
			text = strings.ReplaceAll(text, part, "(secret)")
		}
	}
	return text
}
