package webhook

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
)

// minSecretBytes is the shortest part that is redacted. A shorter one is no token, and occurs in ordinary words.
const minSecretBytes = 6

// redact removes from a text every part of the secrets, such as a segment of the URL's path. The agent masks only whole
// secrets, and a server's error page often repeats the path that it was asked for.
func (c *config) redact(text string) string {
	if whole := c.target.RequestURI(); whole != "/" {
		text = strings.ReplaceAll(text, whole, "(secret)")
	}
	for _, part := range c.secretParts() {
		if len(part) >= minSecretBytes && part != "secret" {
			text = strings.ReplaceAll(text, part, "(secret)")
		}
	}
	return text
}

// secretParts returns each spelling of each part of the secrets, the longest first.
func (c *config) secretParts() []string {
	password, _ := c.target.User.Password()
	basicAuth := base64.StdEncoding.EncodeToString([]byte(c.target.User.Username() + ":" + password))
	parts := []string{c.Secret, password, basicAuth}
	parts = append(parts, strings.Split(c.target.Path, "/")...)
	parts = append(parts, strings.Split(c.target.EscapedPath(), "/")...)

	for pair := range strings.SplitSeq(c.target.RawQuery, "&") {
		value := pair[strings.Index(pair, "=")+1:]
		unescaped, _ := url.QueryUnescape(value) // If that fails, the value has no second spelling.
		parts = append(parts, value, unescaped)
	}
	for _, value := range c.Headers {
		parts = append(parts, strings.Fields(value)...)
	}
	slices.SortFunc(parts, func(a, b string) int { return len(b) - len(a) })
	return parts
}
