package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/internal/escape"
	"github.com/rollcall-agent/rollcall/internal/textwidth"
)

// maxHeldRows is how many rows are aligned with each other, since that holds them in memory.
const maxHeldRows = 5000

// table prints aligned columns. Unlike text/tabwriter, it knows that a Chinese character takes two places.
type table struct {
	out  *bufio.Writer
	held [][]string
}

func newTable(w io.Writer, header ...any) *table {
	t := &table{out: bufio.NewWriter(w)}
	t.row(header...)
	return t
}

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		text, plain := cell.(string)
		if !plain {
			text = fmt.Sprint(cell)
		}
		texts[i] = printable(text)
	}
	t.held = append(t.held, texts)
	if len(t.held) == maxHeldRows {
		t.printHeld()
	}
}

func (t *table) printHeld() {
	const gap = 2
	var widths []int
	for _, row := range t.held {
		for i, text := range row[:len(row)-1] { // nothing follows the last cell
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], textwidth.Of(text))
		}
	}
	for _, row := range t.held {
		line := t.out.AvailableBuffer()
		for i, text := range row[:len(row)-1] {
			line = append(line, text...)
			for range widths[i] - textwidth.Of(text) + gap {
				line = append(line, ' ')
			}
		}
		line = append(line, row[len(row)-1]...)
		_, _ = t.out.Write(append(line, '\n')) // buffered; a failure shows at the end
	}
	t.held = t.held[:0]
}

func (t *table) end() error {
	t.printHeld()
	return t.out.Flush()
}

// printable keeps a device's text from moving the cursor or breaking a row.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	return fmt.Sprintf("%q", text)
}

// printableLines is for a passage that may hold a device's or a user's text.
func printableLines(text string) string { return escape.Lines(text) }

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func local(t time.Time, zone *time.Location) string {
	return t.Truncate(time.Millisecond).In(zone).Format(time.RFC3339Nano) // the only layout with fractions that is quick
}
