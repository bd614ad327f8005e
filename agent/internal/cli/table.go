package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/rollcall-agent/rollcall/internal/escape"
)

// table prints aligned columns.
type table struct {
	out    *tabwriter.Writer
	buffer *bufio.Writer // tabwriter writes each cell by itself
	line   []byte
	rows   int
}

func newTable(w io.Writer, header ...any) *table {
	t := &table{buffer: bufio.NewWriter(w)}
	t.out = tabwriter.NewWriter(t.buffer, 0, 0, 2, ' ', 0)
	t.row(header...)
	return t
}

func (t *table) row(cells ...any) {
	t.line = t.line[:0]
	for _, cell := range cells {
		text, plain := cell.(string)
		if !plain {
			text = fmt.Sprint(cell)
		}
		t.line = append(append(t.line, printable(text)...), '\t')
	}
	t.line[len(t.line)-1] = '\n'
	_, _ = t.out.Write(t.line)      // buffered; a failure shows at the end
	if t.rows++; t.rows%5000 == 0 { // aligning holds the rows in memory
		t.out.Flush()
	}
}

func (t *table) end() error { return cmp.Or(t.out.Flush(), t.buffer.Flush()) }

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
