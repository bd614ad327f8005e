package table

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// readWorkbook returns the header and the rows of the sheet that holds the table.
func readWorkbook(data []byte, known []string, l limits) (rows []Row, err error) {
	// A damaged file must not end the agent or a plugin, whatever the library makes of it.
	defer func() {
		if failure := recover(); failure != nil {
			rows = nil
			err = notAWorkbookError(fmt.Errorf("%v", failure))
		}
	}()
	data, err = checkedParts(data, l)
	if err != nil {
		return nil, err
	}
	// With both limits alike, nothing is unpacked into temporary files.
	f, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{
		RawCellValue:      true,
		UnzipSizeLimit:    maxUnpackedBytes,
		UnzipXMLSizeLimit: maxUnpackedBytes,
	})
	if err != nil {
		return nil, notAWorkbookError(err)
	}
	defer f.Close()
	sheet, header, err := findSheet(f, foldAll(known), l)
	if err != nil {
		return nil, err
	}
	// The header and one row more than the limit show whether there are too many.
	rows, err = sheetRows(f, sheet, header, MaxRows+2, l.forSheet())
	if err != nil {
		return nil, err
	}
	if len(rows) > MaxRows+1 {
		return nil, errorAt(rows[MaxRows+1].Line, "the table has more than the limit of %d rows", MaxRows)
	}
	cellBudget := l.forSheet()
	if err := padRows(rows, cellBudget); err != nil {
		return nil, err
	}
	return rows, convertCells(f, sheet, rows, cellBudget)
}

// padRows makes every row as wide as the widest, if the budget allows.
func padRows(rows []Row, cellBudget *budget) error {
	width := 0
	text := 0
	for _, row := range rows {
		width = max(width, len(row.Cells))
		text += textBytes(row.Cells)
	}
	if err := cellBudget.spend(0, width*len(rows), text); err != nil {
		return err
	}
	for i := range rows {
		rows[i].Cells = append(rows[i].Cells, make([]string, width-len(rows[i].Cells))...)
	}
	return nil
}

// findSheet picks the visible sheet with the best header, and that header's line.
func findSheet(f *excelize.File, expected map[string]bool, l limits) (sheet string, line int, err error) {
	var tables []string // the sheets that have two known headers or more
	best := 0
	earlier := map[string]*earlierTable{}
	for _, name := range f.GetSheetList() {
		if visible, _ := f.GetSheetVisible(name); !visible {
			continue
		}
		rows, err := sheetRows(f, name, 1, maxHeaderLines, l.forSheet())
		if err != nil {
			return "", 0, err
		}
		earlier[name] = &earlierTable{}
		for nth, row := range rows {
			score := headerScore(row.Cells, expected)
			// With no known header to go by, the first sheet that holds something wins.
			if score > best && (score > MaxColumns || sheet == "" || sheet == name) {
				sheet = name
				line = row.Line
				best = score
				earlier[name].note(row.Line, nth, row.Cells, score)
			}
			if score >= MaxColumns+2 && !slices.Contains(tables, name) {
				tables = append(tables, name)
			}
		}
	}
	switch {
	case best == 0:
		return "", 0, errorAt(0, "the file is empty; it needs a header and a row for each entry")
	case len(tables) > 1:
		return "", 0, errorAt(0, "the sheets %q and %q both hold such a table, and only one is read; join them, or hide one", tables[0], tables[1])
	}
	return sheet, line, earlier[sheet].err
}

// sheetRows returns, as stored, at most limit rows that hold something, from a line on.
func sheetRows(f *excelize.File, sheet string, from, limit int, cellBudget *budget) ([]Row, error) {
	it, err := f.Rows(sheet)
	if err != nil {
		return nil, damagedSheetError(sheet, err)
	}
	defer it.Close()
	var rows []Row
	for line := 1; len(rows) < limit && it.Next(); line++ {
		cells, err := it.Columns()
		if err != nil {
			return nil, damagedSheetError(sheet, err)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		n := usedCells(cells)
		if n > MaxColumns {
			return nil, errorAt(line, "the row has more than the limit of %d columns", MaxColumns)
		}
		// The empty cells before a far one take memory too.
		if err := cellBudget.spend(line, len(cells), 0); err != nil {
			return nil, err
		}
		if n > 0 && line >= from {
			rows = append(rows, Row{Line: line, Cells: cells[:n]})
		}
	}
	if err := it.Error(); err != nil {
		return nil, damagedSheetError(sheet, err)
	}
	return rows, nil
}

func damagedSheetError(sheet string, err error) error {
	return &Error{Message: fmt.Sprintf("the sheet %q cannot be read: %v", sheet, err)}
}
