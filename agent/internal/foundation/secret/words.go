package secret

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

var withoutQuotes = strings.NewReplacer(`"`, "", `'`, "", `\`, "")

// CommandWords returns the arguments that a text can become in a command line,
// which is split at blanks and loses its quotes and backslashes.
func CommandWords(text string) []string {
	words, _ := shellquote.Split(text) // An open quote is no error, since it may be closed outside the text.
	if len(words) > 0 {
		// The first may be the program, whose name is also shown without its folder or in another.
		words = append(words, filepath.Base(words[0]))
	}
	return slices.Concat(words, strings.Fields(text), strings.Fields(withoutQuotes.Replace(text)))
}

// commonWords are those that the usual messages about a program are made of.
var commonWords = strings.Fields(`a after and be both but cannot connection denied directory does ended error exit
	failed field file first for found from has have in installed is it its killed line matches missing more no not of
	on one or output permission point printed program protocol refused run signal sound started status such
	than that the there this timeout timestamp to type was when which with`)

// isInPhrase reports whether the word between two parts of a message stands next to a common word.
func isInPhrase(before, after string) bool {
	const punctuation = ".,:;"
	if rest, found := strings.CutSuffix(before, " "); found {
		previous := rest[strings.LastIndexByte(rest, ' ')+1:]
		if slices.Contains(commonWords, previous) {
			return true
		}
	}
	rest, found := strings.CutPrefix(after, " ")
	next, _, _ := strings.Cut(rest, " ")
	return found && slices.Contains(commonWords, strings.TrimRight(next, punctuation))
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
