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

// bodyTemplate renders the user's template. All its data is escaped beforehand, so that the template's author cannot
// forget to.
type bodyTemplate struct {
	template *template.Template
	escape   func(string) string
	isJSON   bool
}

// templateData is what a template can insert.
type templateData struct {
	Title, Text                              string
	Type, ID, Site, Input, Device, Run, Time string
	Fields                                   map[string]string
}

func parseTemplate(text, contentType string, sanitizer *strings.Replacer) (*bodyTemplate, error) {
	mediaType, _, _ := mime.ParseMediaType(contentType) // One that does not parse has no escaper.
	escape := escaperFor(mediaType)
	if escape == nil {
		return nil, sdk.Invalid("content_type", "text cannot be escaped for %q; "+
			"use application/json, application/xml, text/html, application/x-www-form-urlencoded or text/plain", contentType)
	}
	t := &bodyTemplate{escape: escape, isJSON: isJSON(mediaType)}
	if sanitizer != nil { // It is nil for a format that the agent has refused.
		t.escape = func(text string) string { return escape(sanitizer.Replace(text)) }
	}

	var err error
	t.template, err = template.New("body").Option("missingkey=zero").Parse(text)
	if err != nil {
		return nil, invalidTemplate(err)
	}
	if _, err := t.render(notify.Sample()); err != nil {
		return nil, invalidTemplate(err)
	}
	return t, nil
}

func invalidTemplate(err error) error {
	return sdk.Invalid("template",
		"%s; it can insert .Title, .Text, .Type, .ID, .Site, .Input, .Device, .Run, .Time and .Fields.NAME",
		strings.TrimPrefix(err.Error(), "template: "))
}

// escaperFor returns nil for a media type that it does not know.
func escaperFor(mediaType string) func(string) string {
	switch {
	case isJSON(mediaType):
		return escapeJSON
	case strings.HasSuffix(mediaType, "/xml"), strings.HasSuffix(mediaType, "+xml"), mediaType == "text/html":
		return html.EscapeString
	case mediaType == "application/x-www-form-urlencoded":
		return url.QueryEscape
	case mediaType == "text/plain":
		return strings.Clone
	}
	return nil
}

func isJSON(mediaType string) bool {
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

func escapeJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string always marshals
	return string(quoted[1 : len(quoted)-1])
}

func (t *bodyTemplate) render(m notify.Message) ([]byte, error) {
	notice := m[0]
	data := templateData{
		Title:  t.escape(m.Subject()),
		Text:   t.escape(m.Text()),
		Type:   t.escape(notice.Type),
		ID:     t.escape(notice.ID),
		Site:   t.escape(notice.Site),
		Input:  t.escape(notice.Input),
		Device: t.escape(notice.Device),
		Run:    t.escape(notice.Run),
		Time:   t.escape(notice.Time.UTC().Format(time.RFC3339Nano)),
		Fields: map[string]string{},
	}
	for name := range notice.Fields {
		data.Fields[t.escape(name)] = t.escape(notice.Field(name))
	}

	var body bytes.Buffer
	if err := t.template.Execute(&body, data); err != nil {
		return nil, err
	}
	if t.isJSON {
		if err := json.Unmarshal(body.Bytes(), new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf(`what the template makes is not JSON (%w); put each insertion inside quotes, as in "{{.Text}}"`, err)
		}
	}
	return body.Bytes(), nil
}
