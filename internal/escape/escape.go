// Package escape keeps text from a device or a user from controlling a terminal or corrupting a spreadsheet. It is for
// what people read; JSON keeps the text as it is.
package escape

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line writes each control character as JSON would, such as \u001b, and so leaves one line.
func Line(text string) string { return spellOut(text, false) }

// Lines is [Line], but keeps tabs and line breaks. A carriage return is
// kept only before a line feed, since by itself it lets text cover other text.
func Lines(text string) string { return spellOut(text, true) }

func spellOut(text string, keepLayout bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var out strings.Builder
	for i, r := range text { // A byte that is not UTF-8 comes as U+FFFD.
		isLayout := r == '\t' || r == '\n' || strings.HasPrefix(text[i:], "\r\n")
		if !unicode.IsControl(r) || (keepLayout && isLayout) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, `\u%04x`, r)
		}
	}
	return out.String()
}
