// Package secret keeps passwords and tokens out of what plugins say, since a
// library's error may quote a whole connection string.
package secret

import (
	"net/url"
	"regexp"
)

// Mask stands where a secret was.
const Mask = "(secret)"

// credentials also finds those of a URL that does not parse.
var credentials = regexp.MustCompile(`://[^:/@]*:(.+)@`)

// InURL returns the password in a text that is a URL, as written and as meant.
func InURL(text string) []string {
	found := credentials.FindStringSubmatch(text)
	if found == nil {
		return nil
	}
	if meant, err := url.PathUnescape(found[1]); err == nil && meant != found[1] {
		return []string{found[1], meant}
	}
	return found[1:]
}
