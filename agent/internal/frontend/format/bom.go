package format

import (
	"slices"
	"unicode/utf8"
)

// BOM is the byte-order mark. Without it, Excel reads a CSV file in the
// system's own encoding, such as GBK, and garbles all that is not ASCII.
const BOM = "\uFEFF"

// NeedsBOM reports whether Excel would garble this text. ASCII reads the same in all its encodings.
func NeedsBOM(text []byte) bool {
	return slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}
