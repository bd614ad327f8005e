package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"mime"
	"net/url"
	"strings"
	"text/template"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/notify"
)

// bodyTemplate is given only text that is escaped already, so that its author cannot forget to.
type bodyTemplate struct {
	*template.Template
	escape func(string) string
	json   bool
}

// view is what a template can insert.
type view struct {
	Title, Text                              string
	Type, ID, Site, Input, Device, Run, Time string
	Fields                                   map[string]string
}

func parseTemplate(text, contentType string, inert *strings.Replacer) (*bodyTemplate, error) {
	t := &bodyTemplate{}
	var escape func(string) string
	switch media, _, _ := mime.ParseMediaType(contentType); { // one that does not parse is none of these
	case strings.HasSuffix(media, "/json"), strings.HasSuffix(media, "+json"):
		escape = inJSONString
		t.json = true
	case strings.HasSuffix(media, "/xml"), strings.HasSuffix(media, "+xml"), media == "text/html":
		escape = html.EscapeString
	case media == "application/x-www-form-urlencoded":
		escape = url.QueryEscape
	case media == "text/plain":
		escape = strings.Clone
	default:
		return nil, sdk.Invalid("content_type", "text cannot be escaped for %q; use application/json, application/xml, text/html, application/x-www-form-urlencoded or text/plain", contentType)
	}
	t.escape = escape
	if inert != nil { // which it is for a format that the agent has refused
		t.escape = func(text string) string { return escape(inert.Replace(text)) }
	}
	var err error
	t.Template, err = template.New("body").Option("missingkey=zero").Parse(text)
	if err == nil {
		_, err = t.render(notify.Sample())
	}
	if err != nil {
		return nil, sdk.Invalid("template", "%s; it can insert .Title, .Text, .Type, .ID, .Site, .Input, .Device, .Run, .Time and .Fields.NAME", strings.TrimPrefix(err.Error(), "template: "))
	}
	return t, nil
}

func inJSONString(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted[1 : len(quoted)-1])
}

func (t *bodyTemplate) render(m notify.Message) ([]byte, error) {
	n := m[0]
	e := t.escape
	v := view{e(m.Subject()), e(m.Text()), e(n.Type), e(n.ID), e(n.Site), e(n.Input), e(n.Device), e(n.Run), e(n.Time.UTC().Format(time.RFC3339Nano)), map[string]string{}}
	for name := range n.Fields {
		v.Fields[e(name)] = e(n.Field(name))
	}
	var body bytes.Buffer
	if err := t.Execute(&body, v); err != nil {
		return nil, err
	}
	if t.json {
		if err := json.Unmarshal(body.Bytes(), new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf(`what the template makes is not JSON (%w); put each insertion inside quotes, as in "{{.Text}}"`, err)
		}
	}
	return body.Bytes(), nil
}
