package format

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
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

func sheetOf(name string, isTable bool, lines []line) sheet {
	return sheet{name: name, isTable: isTable, count: len(lines), line: func(i int) line { return lines[i] }}
}

// line is a row of a sheet.
type line struct {
	cells []cell
	// spans says that the last cell reaches to the sheet's last column.
	spans bool
}

func lineOf(cells ...cell) line { return line{cells: cells} }

// headerLine puts a title that begins with ">" on the right, above numbers.
func headerLine(titles ...string) line {
	return line{cells: convert(titles, func(title string) cell {
		title, isRight := strings.CutPrefix(title, ">")
		c := paragraphCell(title)
		c.tone = heading
		c.bold = true
		if isRight {
			c.align = "right"
		}
		return c
	})}
}

// asTotal sets a line off from those that it adds up.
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
			return max(longest(strings.Fields(v)), min(textwidth.Of(v), maxHeadingWidth))
		}
		return longest(strings.Split(v, "\n"))
	case float64:
		digits := len(strconv.FormatFloat(v, 'f', 0, 64))
		if c.format == "" {
			return max(digits, min(len(strconv.FormatFloat(v, 'f', -1, 64)), 11))
		}
		_, decimals, _ := strings.Cut(c.format, ".")
		return digits + digits/3 + 1 + len(decimals)
	case time.Time:
		return len(c.format)
	case bool:
		return len("FALSE")
	}
	return 0
}

func longest(texts []string) int {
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
		height = max(height, c.fontSize*1.4)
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

// workbook is a file that is being filled.
type workbook struct {
	file   *excelize.File
	styles map[look]int
	// period is printed on each page.
	period string
}

func (b *workbook) style(l look) (int, error) {
	if id, known := b.styles[l]; known {
		return id, nil
	}
	id, err := b.file.NewStyle(l.style())
	b.styles[l] = id
	return id, err
}

func (b *workbook) add(s sheet) error {
	if s.count > excelize.TotalRows {
		return api.WrongCall(fmt.Sprintf("the sheet %s cannot hold %d rows; choose a shorter period, or --csv", s.name, s.count))
	}
	if _, err := b.file.NewSheet(s.name); err != nil {
		return err
	}
	widths := s.widths()
	// A stream takes the sheet's settings as they are when it is opened.
	if err := b.setUpPages(s, sum(widths)); err != nil {
		return err
	}
	stream, err := b.file.NewStreamWriter(s.name)
	if err != nil {
		return err
	}
	for i, width := range widths {
		if err := stream.SetColWidth(i+1, i+1, width); err != nil {
			return err
		}
	}
	if s.isTable {
		if err := stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
			return err
		}
	}
	for i := range s.count {
		if err := b.writeLine(stream, i+1, s.line(i), widths); err != nil {
			return err
		}
	}
	return stream.Flush()
}

// setUpPages prints a sheet on A4 paper, one page wide unless that would be too small to read.
func (b *workbook) setUpPages(s sheet, width float64) error {
	const a4, marginInches = 9, 0.5
	orientation := "portrait"
	if s.isTable {
		orientation = "landscape"
	}
	pagesWide := int(math.Ceil(width / maxPageWidth))
	err := errors.Join(
		b.file.SetSheetProps(s.name, &excelize.SheetPropsOptions{FitToPage: new(true)}),
		b.file.SetPageLayout(s.name, &excelize.PageLayoutOptions{
			Size:        new(a4),
			Orientation: &orientation,
			FitToWidth:  &pagesWide,
			FitToHeight: new(0),
		}),
		b.file.SetPageMargins(s.name, &excelize.PageLayoutMarginsOptions{
			Left:   new(marginInches),
			Right:  new(marginInches),
			Top:    new(marginInches),
			Bottom: new(1.5 * marginInches),
			Header: new(0.3),
			Footer: new(0.3),
		}),
		b.file.SetHeaderFooter(s.name, &excelize.HeaderFooterOptions{OddFooter: "&L&A&C" + b.period + "&RPage &P of &N"}),
	)
	if !s.isTable {
		return errors.Join(err, b.file.SetSheetView(s.name, 0, &excelize.ViewOptions{ShowGridLines: new(false)}))
	}
	return errors.Join(err, b.file.SetDefinedName(&excelize.DefinedName{
		Name:     "_xlnm.Print_Titles",
		RefersTo: "'" + s.name + "'!$1:$1",
		Scope:    s.name,
	}))
}

func (b *workbook) writeLine(stream *excelize.StreamWriter, number int, l line, widths []float64) error {
	values := make([]any, len(l.cells))
	for i, c := range l.cells {
		if c.value == nil && !c.ruled && c.tone == plain {
			continue
		}
		style, err := b.style(c.look)
		if err != nil {
			return err
		}
		values[i] = excelize.Cell{StyleID: style, Value: c.value}
	}
	err := stream.SetRow("A"+strconv.Itoa(number), values, excelize.RowOpts{Height: l.height(widths)})
	if err != nil || !l.spans {
		return err
	}
	first, badFirst := excelize.CoordinatesToCellName(len(l.cells), number)
	last, badLast := excelize.CoordinatesToCellName(len(widths), number)
	return errors.Join(badFirst, badLast, stream.MergeCell(first, last))
}
