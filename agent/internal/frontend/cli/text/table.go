package text

import (
	"bufio"
	"fmt"
	"io"

	"github.com/rollcall-agent/rollcall/internal/textwidth"
)

const (
	// maxHeldRows is how many rows are aligned with each other, since aligning holds them in memory.
	maxHeldRows = 5000
	// columnGap is the number of spaces between two columns.
	columnGap = 2
)

// Table prints aligned columns. Unlike text/tabwriter, it knows that a Chinese character is two columns wide.
type Table struct {
	out  *bufio.Writer
	held [][]string
}

// NewTable begins a table. The caller must call [Table.Flush] after the last row.
func NewTable(w io.Writer, header ...any) *Table {
	t := &Table{out: bufio.NewWriter(w)}
	t.Row(header...)
	return t
}

// Row adds a row. Each cell is formatted as by [fmt.Sprint], and made [Printable].
func (t *Table) Row(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		s, ok := cell.(string)
		if !ok {
			s = fmt.Sprint(cell)
		}
		row[i] = Printable(s)
	}

	t.held = append(t.held, row)
	if len(t.held) == maxHeldRows {
		t.printHeld()
	}
}

// Flush prints the remaining rows, and returns the first error of any write.
func (t *Table) Flush() error {
	t.printHeld()
	return t.out.Flush()
}

func (t *Table) printHeld() {
	widths := columnWidths(t.held)
	for _, row := range t.held {
		last := len(row) - 1
		line := t.out.AvailableBuffer()
		for i, cell := range row[:last] {
			line = append(line, cell...)
			for range widths[i] - textwidth.Of(cell) + columnGap {
				line = append(line, ' ')
			}
		}
		line = append(line, row[last]...)
		line = append(line, '\n')
		_, _ = t.out.Write(line) // The writer keeps its error for Flush.
	}
	t.held = t.held[:0]
}

// columnWidths leaves out the last cell of each row, which needs no padding.
func columnWidths(rows [][]string) []int {
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], textwidth.Of(cell))
		}
	}
	return widths
}
