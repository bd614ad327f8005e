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

// sheet spells out what a sheet's stored cells mean. The library tells a cell's
// kind, and what is merged, only from a model of the whole sheet, whose size no
// limit here would bound. So those come from one more pass over the XML.
type sheet struct {
	file   *excelize.File
	rows   []Row
	epoch  time.Time
	styles map[int]dateKind
	spent  *budget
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

func interpret(f *excelize.File, name string, rows []Row, spent *budget) error {
	s := sheet{
		file:   f,
		rows:   rows,
		epoch:  time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC),
		styles: map[int]dateKind{},
		spent:  spent,
	}
	if p, _ := f.GetWorkbookProps(); p.Date1904 != nil && *p.Date1904 {
		s.epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	source := sheetXML(f, name)
	if source == nil {
		return damaged(name, errors.New("its part of the file is missing"))
	}
	d := xml.NewDecoder(bytes.NewReader(source))
	for line, column := 0, 0; ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(name, err)
		}
		switch e, _ := token.(xml.StartElement); e.Name.Local {
		case "row":
			n, _ := strconv.Atoi(attribute(e, "r")) // rows and cells may go unnumbered
			line = cmp.Or(n, line+1)
			column = 0
		case "c":
			var c storedCell
			if err := d.DecodeElement(&c, &e); err != nil {
				return damaged(name, err)
			}
			n, _, _ := excelize.CellNameToCoordinates(c.Ref)
			column = cmp.Or(max(n, 0), column+1)
			if err := s.spell(c, line, column); err != nil {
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
	_ = xml.Unmarshal(part("xl/_rels/workbook.xml.rels"), &links) // without links, the part is missing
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

func (s *sheet) spell(c storedCell, line, column int) error {
	if line >= s.rows[0].Line && c.Formula != nil && (c.Value == nil || *c.Value == "" && c.Kind != "str") {
		return errorAt(line, "the formula in column %d has no saved result; open the workbook in a spreadsheet program and save it", column)
	}
	i, found := s.find(line)
	if !found || column > len(s.rows[i].Cells) {
		return nil
	}
	cell := &s.rows[i].Cells[column-1]
	stored := *cell
	n, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil: // it is text, and stays so
	case c.Kind == "b":
		*cell = strconv.FormatBool(n != 0)
	case c.Kind != "" && c.Kind != "n":
	case s.dateKind(c.Style) != noDate && n >= 0 && n < lastDay:
		*cell = s.date(n, s.dateKind(c.Style))
	case strings.ContainsAny(*cell, ".eE"): // 0.1 is stored as 0.10000000000000001
		*cell = strconv.FormatFloat(n, 'f', -1, 64)
	}
	return s.spent.spend(line, 0, len(*cell)-len(stored)) // 1e300 has grown
}

// lastDay starts the year 10000.
const lastDay = 2958466

func (s *sheet) date(days float64, kind dateKind) string {
	day, fraction := math.Modf(days)
	t := s.epoch.AddDate(0, 0, int(day)).Add(time.Duration(fraction * float64(24*time.Hour)).Round(time.Millisecond))
	switch {
	case day == 0 && kind == withTime:
		return t.Format("15:04:05.999")
	case fraction == 0 && kind == dayOnly:
		return t.Format(time.DateOnly)
	}
	return t.Format("2006-01-02T15:04:05.999")
}

// notCodes are the parts of a number format whose letters stand for no part of a date.
var notCodes = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)

func (s *sheet) dateKind(id int) dateKind {
	if kind, ok := s.styles[id]; ok {
		return kind
	}
	kind := noDate
	if style, err := s.file.GetStyle(id); err == nil && style.CustomNumFmt != nil {
		switch codes := notCodes.ReplaceAllString(strings.ToLower(*style.CustomNumFmt), ""); {
		case strings.ContainsAny(codes, "hs"):
			kind = withTime
		case strings.ContainsAny(codes, "ymd"):
			kind = dayOnly
		}
	} else if err == nil {
		// The numbers are those of the built-in formats, East Asian ones included.
		switch n := style.NumFmt; {
		case n >= 18 && n <= 22, n >= 32 && n <= 35, n >= 45 && n <= 47, n == 55, n == 56:
			kind = withTime
		case n >= 14 && n <= 17, n >= 27 && n <= 36, n >= 50 && n <= 58:
			kind = dayOnly
		}
	}
	s.styles[id] = kind
	return kind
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
		// An empty text counts too, or ranges that overlap could take for ever.
		if err := s.spent.spend(s.rows[i].Line, 0, max(len(text), 1)); err != nil {
			return err
		}
		s.rows[i].Cells[column-1] = text
	}
	return nil
}
