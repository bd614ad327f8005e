package webhook

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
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

// validate also fills the unexported fields. It never quotes the URL or a header's value.
func (c *config) validate() error {
	c.dialect = dialects[c.Format]
	errs := []error{c.TLS.Validate()}
	errs = append(errs, c.parseURL())
	errs = append(errs, c.validateHeaders())

	if c.Secret != "" && c.dialect.signRequest == nil && c.dialect.signBody == nil {
		errs = append(errs, sdk.Invalid("secret", "that service has no signatures; its URL is the secret"))
	}
	if c.ContentType != "" && (c.Template == "" || c.Format != "json") {
		errs = append(errs, sdk.Invalid("content_type", "it is for a template, with the format json"))
	}
	if c.Timeout <= 0 {
		errs = append(errs, sdk.Invalid("timeout", "it must be above zero"))
	}
	if c.Template != "" {
		c.dialect.digestBytes = 0 // A template describes one event.
		var err error
		c.template, err = parseTemplate(c.Template, c.contentType(), c.dialect.sanitizer)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// parseURL sets the target.
func (c *config) parseURL() error {
	if c.URL == "" {
		return nil // The agent reports a missing one.
	}
	target, err := url.Parse(c.URL)
	if err != nil || target.Hostname() == "" || (target.Scheme != "http" && target.Scheme != "https") {
		return sdk.Invalid("url", `give an address that begins with "https://" or "http://"`)
	}
	c.target = target

	var errs []error
	if target.Scheme == "http" && c.TLS != (tlsconfig.Settings{}) {
		errs = append(errs, sdk.Invalid("tls", "it has no effect unless url starts with https://"))
	}
	errs = append(errs, c.matchService())
	return errors.Join(errs...)
}

func (c *config) validateHeaders() error {
	var errs []error
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			errs = append(errs, sdk.Invalid("headers", "a header's name can have only letters, digits and hyphens"))
		}
		if !httpguts.ValidHeaderFieldValue(value) {
			errs = append(errs, sdk.Invalid("headers", "a header's value has a line break or another control character"))
		}
		if strings.EqualFold(name, "Content-Type") {
			errs = append(errs, sdk.Invalid("headers", "set content_type instead, so that the template is escaped for it"))
		}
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
		c.dialect.classify = feishu.classify
		return nil
	}
	return sdk.Invalid("url", "that service needs format = %q", format)
}

func (c *config) contentType() string {
	return cmp.Or(c.ContentType, "application/json; charset=utf-8")
}
