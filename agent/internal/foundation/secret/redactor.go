package secret

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// minSecretBytes leaves out a text that turns up inside ordinary words, where the holes would spell it out.
	minSecretBytes = 4
	// minDistinctBytes is the length from which a word or a number is unlikely to turn up by chance.
	minDistinctBytes = 8
	// indexBytes is the length of the shortest spelling, which is one character in quotes.
	indexBytes = 3
)

// Redactor masks secrets in messages. It is safe for concurrent use, and a nil one masks nothing.
type Redactor struct {
	byStart map[string][]spelling
}

// spelling is one way in which a secret can stand in a message.
type spelling struct {
	text string
	// wholeWord spares a longer word or number that happens to hold the text.
	wholeWord bool
	// common spares the word in a phrase such as "ended with exit status", where the hole would give it away.
	common bool
	// schemeBytes is the length of a URL's scheme. Many URLs begin alike, so that much is no sign of a secret.
	schemeBytes int
}

// NewRedactor masks the values of keys that are marked secret, and the texts that a pipeline
// has read from files. A file may as well hold something ordinary, so a short word or number
// from one is masked only where it stands alone.
//
// Each is masked plain, quoted, escaped for a URL, line by line, and when it is cut off.
func NewRedactor(secrets, fileTexts []string) *Redactor {
	spellings := map[spelling]bool{}
	add := func(text string, fromFile bool) {
		if len(text) < minSecretBytes {
			return
		}
		s := spelling{wholeWord: fromFile && isOrdinary(text), common: fromFile && slices.Contains(commonWords, text)}
		if scheme, _, isURL := strings.Cut(text, "://"); isURL && isWord(scheme) {
			s.schemeBytes = len(scheme) + len("://")
		}
		quoted := strconv.Quote(text)
		for _, spelled := range []string{text, quoted[1 : len(quoted)-1], url.QueryEscape(text), url.PathEscape(text)} {
			s.text = spelled
			spellings[s] = true
		}
	}
	for i, text := range slices.Concat(secrets, fileTexts) {
		fromFile := i >= len(secrets)
		if !fromFile {
			spellings[spelling{text: strconv.Quote(text)}] = true // in quotes, even a short one is plain to see
		}
		add(text, fromFile)
		// A log and a reason take one line at a time.
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			add(line, fromFile || line != text)
		}
	}

	r := &Redactor{byStart: map[string][]spelling{}}
	for s := range spellings {
		if len(s.text) >= indexBytes {
			r.byStart[s.text[:indexBytes]] = append(r.byStart[s.text[:indexBytes]], s)
		}
	}
	return r
}

// isOrdinary reports whether text is a short word or a short number.
func isOrdinary(text string) bool {
	return len(text) < minDistinctBytes && isWord(text)
}

// isWord reports whether text is all letters or all digits.
func isWord(text string) bool { return text != "" && strings.Trim(text, alphabetOf(text)) == "" }

// alphabetOf returns the characters that would make a word or a number longer.
func alphabetOf(text string) string {
	const digits = "0123456789"
	if strings.IndexByte(digits, text[0]) >= 0 {
		return digits
	}
	return "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
}

// WordAround returns the word of a setting that a file's text is part of, such as "pblue"
// in "-pblue". A short text is masked only where it stands alone, so that word must be masked too.
func WordAround(setting, text string) string {
	before, after, found := strings.Cut(setting, text)
	if !found || len(text) < minSecretBytes || !isOrdinary(text) {
		return text
	}
	start := len(strings.TrimRight(before, alphabetOf(text)))
	end := len(setting) - len(strings.TrimLeft(after, alphabetOf(text)))
	return setting[start:end]
}

// Redact returns the message with [Mask] in place of each secret.
func (r *Redactor) Redact(message string) string {
	if r == nil || len(r.byStart) == 0 {
		return message
	}
	var out strings.Builder
	done := 0 // message[:done] is written or masked
	for at := 0; at+indexBytes <= len(message); at++ {
		end := at
		for _, s := range r.byStart[message[at:at+indexBytes]] {
			end = max(end, at+s.match(message[:at], message[at:]))
		}
		if end == at || end <= done {
			continue
		}
		if at >= done { // otherwise it overlaps the last one, whose mask grows
			out.WriteString(message[done:at])
			out.WriteString(Mask)
		}
		done = end
	}
	if done == 0 {
		return message
	}
	out.WriteString(message[done:])
	return out.String()
}

// match returns how many bytes at the start of rest are the secret, or what a cut has left of it.
func (s spelling) match(before, rest string) int {
	n := 0
	for n < len(rest) && n < len(s.text) && rest[n] == s.text[n] {
		n++
	}
	for n < len(s.text) && n > 0 && !utf8.RuneStart(s.text[n]) {
		n--
	}
	after := rest[n:]
	if s.wholeWord && (n < len(s.text) || s.isInsideWord(before, after)) {
		return 0
	}
	if s.common && isInPhrase(before, after) {
		return 0
	}
	markedCut := strings.HasPrefix(after, "…") || strings.HasPrefix(after, "...")
	endsLine := after == "" || after[0] == '\n'
	// A parser of line protocol quotes a key, which it ends at one of these.
	quotedKey := strings.HasPrefix(after, `"`) && strings.IndexAny(s.text[n:], " \t,=") == 0
	switch {
	case n == len(s.text):
		return n
	case n <= s.schemeBytes:
		return 0
	case (markedCut || quotedKey) && n >= minSecretBytes, endsLine && n >= minDistinctBytes:
		return n
	}
	return 0
}

// isInsideWord reports whether a word goes on with a letter, or a number with a digit, on either side.
func (s spelling) isInsideWord(before, after string) bool {
	neighbors := before[max(0, len(before)-1):] + after[:min(1, len(after))]
	return strings.ContainsAny(neighbors, alphabetOf(s.text))
}
