package codec

import (
	"bytes"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// text reads up to the first NUL, and drops the spaces that pad the end. Words
// always come first to last, so only the order within a word counts.
func (c *Codec) text(data []byte) (sdk.Value, error) {
	chars := make([]byte, 0, len(data))
	for i := 0; i < len(data); i += 2 {
		word := c.Order.bits(data[i : i+2])
		if c.Type.Kind == WideText && word > 0xFF {
			return sdk.Value{}, ErrLayout
		}
		if c.Type.Kind == Text {
			chars = append(chars, byte(word>>8))
		}
		chars = append(chars, byte(word))
		if c.Type.Kind == WideText && word == 0 {
			break
		}
	}
	text, rest, _ := bytes.Cut(chars, []byte{0})
	// A device that sends one character in each word would otherwise seem to send an empty text, or one
	// letter.
	if len(text) < 2 && len(bytes.Trim(rest, "\x00 ")) > 0 {
		return sdk.Value{}, ErrLayout
	}
	return sdk.StringValue(string(bytes.TrimRight(text, " "))), nil
}
