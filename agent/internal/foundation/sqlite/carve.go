package sqlite

import (
	"bytes"
	"encoding/binary"
	"iter"
	"os"
)

// SQLite reads nothing from a file whose header is damaged or whose end is cut,
// and nothing below a damaged page of a tree. Carve reads the pages one by one
// instead, as https://sqlite.org/fileformat2.html describes them.

// These are the first bytes of the kinds of page that hold rows.
const (
	indexInterior = 2
	indexLeaf     = 10
	tableLeaf     = 13
)

const (
	leafHeaderBytes     = 8
	interiorHeaderBytes = 12
	cellCountOffset     = 3
	cellPointerBytes    = 2
	pageNumberBytes     = 4
	maxPayloadBytes     = 1 << 30
)

// Carve yields the rowid and the values of whatever looks like a row, of any table or index, so the caller must verify
// checksums. The values are nil, int64, string or []byte. wal may be nil. Carve opens and closes the file, which drops
// all of this process's POSIX locks on it. So use it only on a file that is about to be replaced.
func Carve(path string, pageSize int, wal []byte) iter.Seq2[int64, []any] {
	return func(yield func(int64, []any) bool) {
		c := carver{pageSize: pageSize, walPages: committedPages(wal, pageSize)}
		c.open(path)
		defer c.close()
		for page := range c.pages {
			for rowid, row := range c.rows(page) {
				if !yield(rowid, row) {
					return
				}
			}
		}
	}
}

type carver struct {
	pageSize  int
	file      *os.File
	filePages uint32
	walPages  map[uint32][]byte
}

// open ignores errors. A file that cannot be read has no pages, and the log may still have some.
func (c *carver) open(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	c.file = file
	if info, err := file.Stat(); err == nil {
		c.filePages = uint32((info.Size() + int64(c.pageSize) - 1) / int64(c.pageSize))
	}
}

func (c *carver) close() {
	if c.file != nil {
		c.file.Close()
	}
}

// pages yields the latest state of each page.
func (c *carver) pages(yield func([]byte) bool) {
	for i := range c.filePages {
		number := i + 1
		if c.walPages[number] != nil {
			continue
		}
		if !yield(c.page(number)) {
			return
		}
	}
	for _, page := range c.walPages {
		if !yield(page) {
			return
		}
	}
}

// page has zeros where it cannot be read. Pages are numbered from 1.
func (c *carver) page(number uint32) []byte {
	if page := c.walPages[number]; page != nil {
		return page
	}
	page := make([]byte, c.pageSize)
	if number >= 1 && number <= c.filePages {
		_, _ = c.file.ReadAt(page, int64(number-1)*int64(c.pageSize))
	}
	return page
}

// rows yields the rows in the cells of a page.
func (c *carver) rows(page []byte) iter.Seq2[int64, []any] {
	return func(yield func(int64, []any) bool) {
		kind := page[0]
		headerBytes := leafHeaderBytes
		switch kind {
		case tableLeaf, indexLeaf:
		case indexInterior:
			headerBytes = interiorHeaderBytes
		default:
			return
		}

		pointers := page[headerBytes:]
		count := min(int(binary.BigEndian.Uint16(page[cellCountOffset:])), len(pointers)/cellPointerBytes)
		for i := range count {
			offset := int(binary.BigEndian.Uint16(pointers[i*cellPointerBytes:]))
			rowid, row := c.rowAt(page, offset)
			if row == nil {
				continue
			}
			if !yield(rowid, row) {
				return
			}
		}
	}
}

// rowAt returns a nil row if the cell at an offset does not hold one.
func (c *carver) rowAt(page []byte, offset int) (rowid int64, row []any) {
	kind := page[0]
	if kind == indexInterior {
		offset += pageNumberBytes // The cell begins with the page number of its child.
	}
	if offset >= c.pageSize {
		return 0, nil
	}
	length, cell := readVarint(page[offset:])
	if kind == tableLeaf {
		rowid, cell = readVarint(cell)
	}
	return rowid, decodeRecord(c.payload(kind, cell, length))
}

// localBytes returns how much of a payload is in its cell. The formulas are those of the file format.
func (c *carver) localBytes(kind byte, total int) int {
	maxLocal := (c.pageSize-12)*64/255 - 23
	if kind == tableLeaf {
		maxLocal = c.pageSize - 35
	}
	if total <= maxLocal {
		return total
	}
	minLocal := (c.pageSize-12)*32/255 - 23
	local := minLocal + (total-minLocal)%(c.pageSize-pageNumberBytes)
	if local > maxLocal {
		return minLocal
	}
	return local
}

// payload joins the part in a cell with the rest, which is in a chain of pages.
func (c *carver) payload(kind byte, cell []byte, length int64) []byte {
	allBytes := int64(c.pageSize) * (int64(c.filePages) + int64(len(c.walPages)))
	if length <= 0 || length > min(maxPayloadBytes, allBytes) {
		return nil
	}
	total := int(length)
	local := c.localBytes(kind, total)
	if local == total {
		return cell[:min(total, len(cell))]
	}
	if local+pageNumberBytes > len(cell) {
		return nil
	}

	payload := bytes.Clone(cell[:local])
	visited := map[uint32]bool{}
	next := binary.BigEndian.Uint32(cell[local:])
	for len(payload) < total && next != 0 {
		if visited[next] { // Otherwise each cell that leads into a circle would cost as much as the whole file.
			return nil
		}
		visited[next] = true
		page := c.page(next)
		next = binary.BigEndian.Uint32(page)
		content := page[pageNumberBytes:]
		payload = append(payload, content[:min(len(content), total-len(payload))]...)
	}
	return payload
}
