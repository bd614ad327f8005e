package table

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// sheet converts a sheet's raw cells into the values that they stand for. The library reports a cell's type and the
// merged ranges only by loading the whole sheet, with no bound on memory. So sheet reads them in one more pass over the
// XML.
type sheet struct {
	file       *excelize.File
	rows       []Row
	epoch      time.Time
	styles     map[int]dateKind
	cellBudget *budget
}

type storedCell struct {
	Ref     string    `xml:"r,attr"`
	Kind    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Formula *struct{} `xml:"f"`
	Value   *string   `xml:"v"`
}

type dateKind int

const (
	noDate dateKind = iota
	dayOnly
	withTime
)

func convertCells(f *excelize.File, name string, rows []Row, cellBudget *budget) error {
	s := sheet{
		file:       f,
		rows:       rows,
		epoch:      time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC),
		styles:     map[int]dateKind{},
		cellBudget: cellBudget,
	}
	if p, _ := f.GetWorkbookProps(); p.Date1904 != nil && *p.Date1904 {
		s.epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	source := sheetXML(f, name)
	if source == nil {
		return damagedSheetError(name, errors.New("its part of the file is missing"))
	}
	return s.scan(name, source)
}

// scan goes through the sheet's XML, and converts each cell and each merged range.
func (s *sheet) scan(name string, source []byte) error {
	d := xml.NewDecoder(bytes.NewReader(source))
	line := 0
	column := 0
	for {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damagedSheetError(name, err)
		}

		e, _ := token.(xml.StartElement)
		switch e.Name.Local {
		case "row":
			n, _ := strconv.Atoi(attribute(e, "r")) // Rows and cells may go unnumbered.
			line = cmp.Or(n, line+1)
			column = 0
		case "c":
			var c storedCell
			if err := d.DecodeElement(&c, &e); err != nil {
				return damagedSheetError(name, err)
			}
			n, _, _ := excelize.CellNameToCoordinates(c.Ref)
			column = cmp.Or(max(n, 0), column+1)
			if err := s.convertCell(c, line, column); err != nil {
				return err
			}
		case "mergeCell":
			if err := s.fillDown(attribute(e, "ref")); err != nil {
				return err
			}
		}
	}
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func sheetXML(f *excelize.File, name string) []byte {
	part := func(name string) []byte {
		content, _ := f.Pkg.Load(name)
		data, _ := content.([]byte)
		return data
	}
	var links struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:",attr"`
		}
	}
	_ = xml.Unmarshal(part("xl/_rels/workbook.xml.rels"), &links) // Without links, the part is missing.
	for _, s := range f.WorkBook.Sheets.Sheet {
		for _, link := range links.Relationship {
			if s.Name != name || s.ID != link.ID {
				continue
			}
			if absolute, ok := strings.CutPrefix(link.Target, "/"); ok {
				return part(absolute)
			}
			return part(path.Join("xl", link.Target))
		}
	}
	return nil
}

func (s *sheet) find(line int) (int, bool) {
	return slices.BinarySearchFunc(s.rows, line, func(r Row, line int) int { return r.Line - line })
}

func (s *sheet) convertCell(c storedCell, line, column int) error {
	if line >= s.rows[0].Line && c.lacksResult() {
		return errorAt(line, "the formula in column %d has no saved result; open the workbook in a spreadsheet program and save it", column)
	}
	i, found := s.find(line)
	if !found || column > len(s.rows[i].Cells) {
		return nil
	}
	stored := s.rows[i].Cells[column-1]
	text := s.cellText(c, stored)
	s.rows[i].Cells[column-1] = text
	// The text can grow, as that of 1e300 does.
	return s.cellBudget.spend(line, 0, len(text)-len(stored))
}

// lacksResult reports whether the cell is a formula whose result was not saved. Only a text result may be empty.
func (c storedCell) lacksResult() bool {
	if c.Formula == nil {
		return false
	}
	return c.Value == nil || (*c.Value == "" && c.Kind != "str")
}

// cellText returns what a cell means. Booleans and dates are stored as numbers.
func (s *sheet) cellText(c storedCell, stored string) string {
	n, err := strconv.ParseFloat(stored, 64)
	if err != nil {
		return stored
	}
	if c.Kind == "b" {
		return strconv.FormatBool(n != 0)
	}
	if c.Kind != "" && c.Kind != "n" {
		return stored // It is a text that looks like a number.
	}
	if kind := s.dateKind(c.Style); kind != noDate && n >= 0 && n < maxDayNumber {
		return s.date(n, kind)
	}
	if strings.ContainsAny(stored, ".eE") { // 0.1 is stored as 0.10000000000000001.
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return stored
}

// maxDayNumber starts the year 10000.
const maxDayNumber = 2958466

func (s *sheet) date(days float64, kind dateKind) string {
	day, fraction := math.Modf(days)
	timeOfDay := time.Duration(fraction * float64(24*time.Hour)).Round(time.Millisecond)
	t := s.epoch.AddDate(0, 0, int(day)).Add(timeOfDay)
	switch {
	case day == 0 && kind == withTime:
		return t.Format("15:04:05.999")
	case fraction == 0 && kind == dayOnly:
		return t.Format(time.DateOnly)
	}
	return t.Format("2006-01-02T15:04:05.999")
}

// nonDateParts are the parts of a number format whose letters stand for no part of a date.
var nonDateParts = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)

// dateKind says whether the style with this id shows a number as a date.
func (s *sheet) dateKind(id int) dateKind {
	if kind, ok := s.styles[id]; ok {
		return kind
	}
	kind := noDate
	if style, err := s.file.GetStyle(id); err == nil {
		kind = dateKindOf(style)
	}
	s.styles[id] = kind
	return kind
}

func dateKindOf(style *excelize.Style) dateKind {
	if style.CustomNumFmt != nil {
		return customDateKind(*style.CustomNumFmt)
	}
	// The numbers are those of the built-in formats, East Asian ones included.
	n := style.NumFmt
	switch {
	case n >= 18 && n <= 22, n >= 32 && n <= 35, n >= 45 && n <= 47, n == 55, n == 56:
		return withTime
	case n >= 14 && n <= 17, n >= 27 && n <= 36, n >= 50 && n <= 58:
		return dayOnly
	}
	return noDate
}

func customDateKind(format string) dateKind {
	codes := nonDateParts.ReplaceAllString(strings.ToLower(format), "")
	switch {
	case strings.ContainsAny(codes, "hs"):
		return withTime
	case strings.ContainsAny(codes, "ymd"):
		return dayOnly
	}
	return noDate
}

// fillDown gives a merged cell's value to each row that it spans, as a reader sees it.
func (s *sheet) fillDown(ref string) error {
	from, to, _ := strings.Cut(ref, ":")
	column, top, err := excelize.CellNameToCoordinates(from)
	_, bottom, _ := excelize.CellNameToCoordinates(to)
	first, found := s.find(top)
	if err != nil || !found || first == 0 || column > len(s.rows[first].Cells) {
		return nil //nolint:nilerr // a range that names no cell of the table changes none
	}
	text := s.rows[first].Cells[column-1]
	for i := first + 1; i < len(s.rows) && s.rows[i].Line <= bottom; i++ {
		// An empty text counts as one byte. Otherwise many overlapping ranges could take unbounded time.
		if err := s.cellBudget.spend(s.rows[i].Line, 0, max(len(text), 1)); err != nil {
			return err
		}
		s.rows[i].Cells[column-1] = text
	}
	return nil
}
