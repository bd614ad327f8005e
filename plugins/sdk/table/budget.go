package table

import "math"

// maxHeaderBytes bounds a column's header, which callers repeat for each row.
const maxHeaderBytes = 4096

// limits bound the memory that a table takes. The file's size does not, since
// a few bytes of a workbook can stand for many cells or for much text.
type limits struct {
	unpackedBytes int
	textBytes     int // the text in a sheet's cells; a shared or merged text counts once for each cell
	sheetCells    int
	csvCells      int
}

var (
	// csvCells needs no limit: every cell of a CSV file takes at least a byte, so MaxBytes bounds their number.
	ordinaryLimits = limits{
		unpackedBytes: maxUnpackedBytes,
		textBytes:     64 << 20,
		sheetCells:    5_000_000,
		csvCells:      math.MaxInt,
	}
	smallLimits = limits{
		unpackedBytes: 64 << 20,
		textBytes:     16 << 20,
		sheetCells:    1_000_000,
		csvCells:      2_000_000,
	}
)

const maxUnpackedBytes = 128 << 20

// budget counts cells and their text against the limits.
type budget struct {
	maxCells     int
	maxTextBytes int
	cells        int
	textBytes    int
}

func (l limits) forSheet() *budget {
	return &budget{maxCells: l.sheetCells, maxTextBytes: l.textBytes}
}
func (l limits) forCSV() *budget { return &budget{maxCells: l.csvCells} }

func (b *budget) spend(line, cells, textBytes int) error {
	b.cells += cells
	b.textBytes += textBytes
	if b.cells > b.maxCells {
		return errorAt(line, "the table has more than the limit of %d cells; remove unused columns, or split it", b.maxCells)
	}
	if b.textBytes > b.maxTextBytes {
		return errorAt(line, "the table's cells hold more than the limit of %d MiB of text; remove unused columns, or split it", b.maxTextBytes>>20)
	}
	return nil
}

func textBytes(cells []string) int {
	total := 0
	for _, cell := range cells {
		total += len(cell)
	}
	return total
}

func checkHeader(header Row) error {
	for i, cell := range header.Cells {
		if len(cell) > maxHeaderBytes {
			return errorAt(header.Line, "the header of column %d is longer than the limit of %d bytes", i+1, maxHeaderBytes)
		}
	}
	return nil
}
