// Package textwidth measures text as a terminal or a spreadsheet shows it.
package textwidth

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Of returns how many columns a line takes. A Chinese character takes two, and a combining accent none.
func Of(line string) int {
	columns := 0
	for _, r := range line {
		columns += ofRune(r)
	}
	return columns
}

func ofRune(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.Is(unicode.Mn, r) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
