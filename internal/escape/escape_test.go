package escape

import "testing"

func TestControlCharactersAreSpelledOut(t *testing.T) {
	for _, c := range []struct{ text, line, lines string }{
		{`21 °C 温度 C:\temp`, `21 °C 温度 C:\temp`, `21 °C 温度 C:\temp`},
		{"\x00\x1b[2J\x7f\u009b", `\u0000\u001b[2J\u007f\u009b`, `\u0000\u001b[2J\u007f\u009b`},
		{"a\tb\nc\r\n", `a\u0009b\u000ac\u000d\u000a`, "a\tb\nc\r\n"},
		{"bad\rgood", `bad\u000dgood`, `bad\u000dgood`},
		{"\x9b2J", "\uFFFD2J", "\uFFFD2J"},
	} {
		line := Line(c.text)
		lines := Lines(c.text)
		if line != c.line || lines != c.lines {
			t.Errorf("%q gives %q and %q, want %q and %q", c.text, line, lines, c.line, c.lines)
		}
	}
}
