package secret

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// minSecretBytes is the length below which a secret is masked only in quotes. A shorter text occurs inside ordinary
	// words, and masking it there would reveal it.
	minSecretBytes = 4
	// minDistinctBytes is the length from which a word or a number is unlikely to turn up by chance.
	minDistinctBytes = 8
	// indexBytes is the length of the shortest spelling, which is one character in quotes.
	indexBytes = 3
)

// Redactor masks secrets in messages. It is safe for concurrent use, and a nil one masks nothing.
type Redactor struct {
	// byPrefix has the spellings under their first indexBytes bytes.
	byPrefix map[string][]spelling
}

// spelling is one way in which a secret can stand in a message.
type spelling struct {
	text string
	// wholeWord says that the text is not masked inside a longer word or number.
	wholeWord bool
	// common says that the text is a common word, which is not masked in a phrase such as "ended with exit status". A
	// mask there would reveal the word.
	common bool
	// schemeBytes is the length of a URL's scheme. Many URLs begin alike, so a match of only that many bytes is not
	// masked.
	schemeBytes int
}

// NewRedactor masks the values of keys that are marked secret, and the texts that a pipeline
// has read from files. A file may as well hold something ordinary, so a short word or number
// from one is masked only where it stands alone.
//
// Each is masked plain, quoted, escaped for a URL, line by line, and when it is cut off.
func NewRedactor(secrets, fileTexts []string) *Redactor {
	spellings := spellingSet{}
	for _, text := range secrets {
		spellings[spelling{text: strconv.Quote(text)}] = true // In quotes, even a short one is plain to see.
		spellings.addWithLines(text, false)
	}
	for _, text := range fileTexts {
		spellings.addWithLines(text, true)
	}

	r := &Redactor{byPrefix: map[string][]spelling{}}
	for s := range spellings {
		if len(s.text) >= indexBytes {
			prefix := s.text[:indexBytes]
			r.byPrefix[prefix] = append(r.byPrefix[prefix], s)
		}
	}
	return r
}

type spellingSet map[spelling]bool

// addWithLines also adds each line of a text, since a log and a reason take one line at a time.
// A single line of a secret may be something ordinary.
func (s spellingSet) addWithLines(text string, mayBeOrdinary bool) {
	s.add(text, mayBeOrdinary)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		s.add(line, mayBeOrdinary || line != text)
	}
}

// add adds a text as it is, quoted, and escaped for a URL.
func (s spellingSet) add(text string, mayBeOrdinary bool) {
	if len(text) < minSecretBytes {
		return
	}
	entry := spelling{
		wholeWord: mayBeOrdinary && isOrdinary(text),
		common:    mayBeOrdinary && slices.Contains(commonWords, text),
	}
	if scheme, _, isURL := strings.Cut(text, "://"); isURL && isWord(scheme) {
		entry.schemeBytes = len(scheme) + len("://")
	}

	quoted := strconv.Quote(text)
	for _, spelled := range []string{text, quoted[1 : len(quoted)-1], url.QueryEscape(text), url.PathEscape(text)} {
		entry.text = spelled
		s[entry] = true
	}
}

// Redact returns the message with [Mask] in place of each secret.
func (r *Redactor) Redact(message string) string {
	if r == nil || len(r.byPrefix) == 0 {
		return message
	}

	var out strings.Builder
	done := 0 // message[:done] has been written or masked.
	for at := 0; at+indexBytes <= len(message); at++ {
		end := at
		for _, s := range r.byPrefix[message[at:at+indexBytes]] {
			end = max(end, at+s.match(message[:at], message[at:]))
		}
		if end == at || end <= done {
			continue
		}
		if at >= done { // Otherwise it overlaps the last one, whose mask then covers both.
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

// match returns how many bytes at the start of rest are the secret, or the beginning of a truncated secret.
func (s spelling) match(before, rest string) int {
	n := commonPrefixBytes(s.text, rest)
	after := rest[n:]
	isWhole := n == len(s.text)
	if s.wholeWord && (!isWhole || s.isInsideWord(before, after)) {
		return 0
	}
	if s.common && isInPhrase(before, after) {
		return 0
	}
	if isWhole || s.wasCut(n, after) {
		return n
	}
	return 0
}

// commonPrefixBytes returns the length of what two texts begin with, in whole characters of the first.
func commonPrefixBytes(text, other string) int {
	n := 0
	for n < len(text) && n < len(other) && text[n] == other[n] {
		n++
	}
	for n > 0 && n < len(text) && !utf8.RuneStart(text[n]) {
		n--
	}
	return n
}

// wasCut reports whether the secret's first n bytes, followed by after, are the secret in truncated form, and not
// another text that begins alike.
func (s spelling) wasCut(n int, after string) bool {
	if n <= s.schemeBytes {
		return false
	}
	hasEllipsis := strings.HasPrefix(after, "…") || strings.HasPrefix(after, "...")
	// An error from a parser of line protocol quotes a key, and a key ends at a space, tab, comma or equals sign.
	isQuotedKey := strings.HasPrefix(after, `"`) && strings.IndexAny(s.text[n:], " \t,=") == 0
	if hasEllipsis || isQuotedKey {
		return n >= minSecretBytes
	}
	endsLine := after == "" || after[0] == '\n'
	return endsLine && n >= minDistinctBytes
}

// isInsideWord reports whether a word goes on with a letter, or a number with a digit, on either side.
func (s spelling) isInsideWord(before, after string) bool {
	neighbors := before[max(0, len(before)-1):] + after[:min(1, len(after))]
	return strings.ContainsAny(neighbors, alphabetOf(s.text))
}
