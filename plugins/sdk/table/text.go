package table

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// CheckEncoding says whether name can serve as [Options.Encoding].
func CheckEncoding(name string) error {
	_, err := decoder(name)
	return err
}

func decoder(name string) (transform.Transformer, error) {
	if name == "" {
		name = "utf-8"
	}
	e, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf(`%q is not a known encoding; give one such as "gbk", "shift_jis" or "windows-1252"`, name)
	}
	return unicode.BOMOverride(e.NewDecoder()), nil
}

// decodeText returns UTF-8 whose lines end in "\n".
func decodeText(data []byte, encoding string) (string, error) {
	d, err := decoder(encoding)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(d, data)
	if err != nil {
		return "", fmt.Errorf("decoding the text: %w", err)
	}
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data))

	// A decoder writes U+FFFD for what it cannot read, and UTF-16 read as UTF-8 is full of NULs.
	at := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 })
	if at < 0 {
		return text, nil
	}
	if encoding == "" {
		encoding = "UTF-8"
	}
	line := 1 + strings.Count(text[:at], "\n")
	return "", errorAt(line, `the text is not valid %s; save the file as UTF-8, or set encoding to what it is, `+
		`such as "gbk", "windows-1252" or "utf-16le"`, encoding)
}
