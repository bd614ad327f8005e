package format

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// The names of the sheets.
const (
	summarySheetName = "Summary"
	metersSheetName  = "Meters"
	costSheetName    = "Cost"
	notesSheetName   = "Notes"
	rowsSheetName    = "Report"
)

// WriteWorkbook writes an .xlsx file of a document that is Full.
func WriteWorkbook(w io.Writer, d *Document) error {
	book := newWorkbook()
	defer book.file.Close()
	if !d.From.IsZero() && !d.To.IsZero() {
		const layout = "2006-01-02 15:04"
		book.period = d.From.Format(layout) + " to " + d.To.Format(layout)
	}

	// A new file already has one sheet, which becomes the summary.
	if err := book.file.SetSheetName(book.file.GetSheetName(0), summarySheetName); err != nil {
		return err
	}
	made := d.Made.UTC().Format(time.RFC3339)
	properties := &excelize.DocProperties{Title: reportTitle, Creator: "Rollcall", Created: made, Modified: made}
	if err := book.file.SetDocProps(properties); err != nil {
		return err
	}

	for _, s := range sheetsOf(d) {
		if err := book.add(s); err != nil {
			return fmt.Errorf("making the workbook: %w", err)
		}
	}
	if err := d.Err(); err != nil {
		return err
	}
	return book.file.Write(w)
}

func sheetsOf(d *Document) []sheet {
	b := newBill(d)
	sheets := []sheet{summarySheet(d, b)}
	if len(b.meters) > 0 {
		sheets = append(sheets, metersSheet(d, b))
	}
	if b.charges.priced {
		sheets = append(sheets, costSheet(d, b))
	}
	return append(sheets, notesSheet(d, b.amounts), rowsSheet(d))
}

// workbook is a file that is being filled.
type workbook struct {
	file   *excelize.File
	styles map[cellStyle]int
	// period is printed on each page.
	period string
}

func newWorkbook() *workbook {
	return &workbook{file: excelize.NewFile(), styles: map[cellStyle]int{}}
}

// styleID adds a style to the file, unless it is there already.
func (w *workbook) styleID(style cellStyle) (int, error) {
	if id, ok := w.styles[style]; ok {
		return id, nil
	}
	id, err := w.file.NewStyle(style.toExcelize())
	if err != nil {
		return 0, err
	}
	w.styles[style] = id
	return id, nil
}

func (w *workbook) add(s sheet) error {
	if s.count > excelize.TotalRows {
		return api.WrongCall(fmt.Sprintf("the sheet %s cannot hold %d rows; choose a shorter period, or --csv", s.name, s.count))
	}
	if _, err := w.file.NewSheet(s.name); err != nil {
		return err
	}
	widths := s.widths()
	// A stream takes the sheet's settings as they are when it is opened.
	if err := w.setUpPages(s, sum(widths)); err != nil {
		return err
	}
	stream, err := w.file.NewStreamWriter(s.name)
	if err != nil {
		return err
	}
	for i, width := range widths {
		if err := stream.SetColWidth(i+1, i+1, width); err != nil {
			return err
		}
	}
	if s.isTable {
		if err := stream.SetPanes(frozenHeader()); err != nil {
			return err
		}
	}
	for i := range s.count {
		if err := w.writeLine(stream, i+1, s.line(i), widths); err != nil {
			return err
		}
	}
	return stream.Flush()
}

func frozenHeader() *excelize.Panes {
	return &excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}
}

// setUpPages prints a sheet on A4 paper, one page wide unless that would be too small to read.
func (w *workbook) setUpPages(s sheet, width float64) error {
	const a4, marginInches, headerInches = 9, 0.5, 0.3
	if err := w.file.SetSheetProps(s.name, &excelize.SheetPropsOptions{FitToPage: new(true)}); err != nil {
		return err
	}

	orientation := "portrait"
	if s.isTable {
		orientation = "landscape"
	}
	layout := &excelize.PageLayoutOptions{
		Size:        new(a4),
		Orientation: &orientation,
		FitToWidth:  new(int(math.Ceil(width / maxPageWidth))),
		FitToHeight: new(0), // as many pages as it takes
	}
	if err := w.file.SetPageLayout(s.name, layout); err != nil {
		return err
	}

	margins := &excelize.PageLayoutMarginsOptions{
		Left:   new(marginInches),
		Right:  new(marginInches),
		Top:    new(marginInches),
		Bottom: new(1.5 * marginInches),
		Header: new(headerInches),
		Footer: new(headerInches),
	}
	if err := w.file.SetPageMargins(s.name, margins); err != nil {
		return err
	}

	// The footer has the sheet's name on the left, the period in the centre, and the page number on the right.
	footer := &excelize.HeaderFooterOptions{OddFooter: "&L&A&C" + w.period + "&RPage &P of &N"}
	if err := w.file.SetHeaderFooter(s.name, footer); err != nil {
		return err
	}

	if !s.isTable {
		return w.file.SetSheetView(s.name, 0, &excelize.ViewOptions{ShowGridLines: new(false)})
	}
	headerOnEachPage := &excelize.DefinedName{Name: "_xlnm.Print_Titles", RefersTo: "'" + s.name + "'!$1:$1", Scope: s.name}
	return w.file.SetDefinedName(headerOnEachPage)
}

func (w *workbook) writeLine(stream *excelize.StreamWriter, number int, l line, widths []float64) error {
	values := make([]any, len(l.cells))
	for i, c := range l.cells {
		if c.value == nil && !c.ruled && c.tone == plain {
			continue
		}
		style, err := w.styleID(c.cellStyle)
		if err != nil {
			return err
		}
		values[i] = excelize.Cell{StyleID: style, Value: c.value}
	}
	err := stream.SetRow("A"+strconv.Itoa(number), values, excelize.RowOpts{Height: l.height(widths)})
	if err != nil || !l.spans {
		return err
	}

	first, err := excelize.CoordinatesToCellName(len(l.cells), number)
	if err != nil {
		return err
	}
	last, err := excelize.CoordinatesToCellName(len(widths), number)
	if err != nil {
		return err
	}
	return stream.MergeCell(first, last)
}
