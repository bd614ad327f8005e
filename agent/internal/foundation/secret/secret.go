// Package secret keeps passwords and tokens out of what plugins say, since a
// library's error may quote a whole connection string.
//
// [Redactor] does the masking. The other functions find the texts that it must be given.
package secret

import (
	"net/url"
	"regexp"
)

// Mask stands where a secret was.
const Mask = "(secret)"

// urlPassword also finds the password of a URL that does not parse.
var urlPassword = regexp.MustCompile(`://[^:/@]*:(.+)@`)

// InURL returns the password in a text that is a URL, as it is written and, if that differs, unescaped.
func InURL(text string) []string {
	match := urlPassword.FindStringSubmatch(text)
	if match == nil {
		return nil
	}
	written := match[1]
	unescaped, err := url.PathUnescape(written)
	if err != nil || unescaped == written {
		return []string{written}
	}
	return []string{written, unescaped}
}
