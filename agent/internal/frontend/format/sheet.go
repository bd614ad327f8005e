package format

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/textwidth"
)

// sheet is the content of a worksheet.
type sheet struct {
	name  string
	count int
	// line makes one line at a time, since a sheet can have a million.
	line func(index int) line
	// isTable says that the first line is a header, which stays in view and is printed on each page.
	isTable bool
}

// tableSheet returns a sheet whose first line is a header.
func tableSheet(name string, lines []line) sheet {
	s := pageSheet(name, lines)
	s.isTable = true
	return s
}

// pageSheet returns a sheet that is laid out as a page of text.
func pageSheet(name string, lines []line) sheet {
	return sheet{name: name, count: len(lines), line: func(i int) line { return lines[i] }}
}

// line is a row of a sheet.
type line struct {
	cells []cell
	// spans says that the last cell reaches to the sheet's last column.
	spans bool
}

func lineOf(cells ...cell) line { return line{cells: cells} }

// headerLine returns a line of column titles. A title that begins with ">" is right-aligned, for a column of numbers.
func headerLine(titles ...string) line { return line{cells: mapSlice(titles, headerCell)} }

func headerCell(title string) cell {
	title, isRight := strings.CutPrefix(title, ">")
	c := paragraphCell(title)
	c.tone = heading
	c.bold = true
	if isRight {
		c.align = "right"
	}
	return c
}

func titleLine(text string, fontSize float64) line {
	c := textCell(text)
	c.bold = true
	c.fontSize = fontSize
	return line{cells: []cell{c}, spans: true}
}

func sentenceLine(t tone, format string, args ...any) line {
	c := paragraphCell(fmt.Sprintf(format, args...))
	c.tone = t
	c.bold = t == good || t == bad
	return line{cells: []cell{c}, spans: true}
}

// asTotal makes a line bold, with a rule above it, to set it off from the lines that it adds up.
func (l line) asTotal() line {
	for i := range l.cells {
		l.cells[i].bold = true
		l.cells[i].ruled = true
	}
	return l
}

// Widths are in characters, and heights in points.
const (
	maxColumnWidth  = 50
	maxPageWidth    = 310
	maxHeadingWidth = 14
	columnPadding   = 4
	lineHeight      = 15
	maxLineHeight   = 409 // Excel's limit
	// maxGeneralWidth is how much of a number a spreadsheet shows if it has no format.
	maxGeneralWidth = 11
	// lineSpacing is a line's height as a multiple of its font size.
	lineSpacing = 1.4
	// maxMeasuredLines bounds the time that is spent on the columns' widths.
	maxMeasuredLines = 5000
)

// widths fits the columns to their cells.
func (s sheet) widths() []float64 {
	var widths []float64
	for i := 0; i < s.count; i += 1 + s.count/maxMeasuredLines {
		l := s.line(i)
		if l.spans {
			l.cells = l.cells[:len(l.cells)-1]
		}
		for column, c := range l.cells {
			if column == len(widths) {
				widths = append(widths, 0)
			}
			widths[column] = max(widths[column], float64(min(c.width()+columnPadding, maxColumnWidth)))
		}
	}
	return widths
}

// width errs on the wide side for a number, which shows as ### if it does not fit.
func (c cell) width() int {
	switch v := c.value.(type) {
	case string:
		if c.tone == heading { // a long one can wrap between its words
			return max(maxWidth(strings.Fields(v)), min(textwidth.Of(v), maxHeadingWidth))
		}
		return maxWidth(strings.Split(v, "\n"))
	case float64:
		digits := len(strconv.FormatFloat(v, 'f', 0, 64))
		if c.format == "" {
			return max(digits, min(len(strconv.FormatFloat(v, 'f', -1, 64)), maxGeneralWidth))
		}
		_, decimals, _ := strings.Cut(c.format, ".")
		separators := digits/3 + 1
		return digits + separators + len(decimals)
	case time.Time:
		return len(c.format)
	case bool:
		return len("FALSE")
	}
	return 0
}

func maxWidth(texts []string) int {
	widest := 0
	for _, text := range texts {
		widest = max(widest, textwidth.Of(text))
	}
	return widest
}

// height fits a line to its text, which not every spreadsheet does by itself. It returns 0 for the usual height.
func (l line) height(widths []float64) float64 {
	height := 0.0
	for i, c := range l.cells {
		height = max(height, c.fontSize*lineSpacing)
		text, _ := c.value.(string)
		if !c.wrap || text == "" || i >= len(widths) {
			continue
		}
		room := widths[i]
		if l.spans && i == len(l.cells)-1 {
			room = sum(widths[i:])
		}
		lines := 0.0
		for part := range strings.SplitSeq(text, "\n") {
			lines += max(1, math.Ceil(float64(textwidth.Of(part))/(room-columnPadding)))
		}
		if lines > 1 {
			height = max(height, lines*lineHeight+2)
		}
	}
	return min(height, maxLineHeight)
}

func sum(widths []float64) float64 {
	total := 0.0
	for _, width := range widths {
		total += width
	}
	return total
}
