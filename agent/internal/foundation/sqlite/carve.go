package sqlite

import (
	"bytes"
	"encoding/binary"
	"os"
)

// SQLite reads nothing from a file whose header is damaged or whose end is cut,
// and nothing below a damaged page of a tree. Carve reads the pages one by one
// instead, as https://sqlite.org/fileformat2.html describes them.

const (
	indexInterior, indexLeaf, tableLeaf = 2, 10, 13
	logHeader, frameHeader              = 32, 24
)

// ReadLog returns a database's -wal file, for Carve. SQLite discards all that
// follows a damaged frame, so this comes before the database is opened.
func ReadLog(path string) []byte {
	log, _ := os.ReadFile(path + "-wal") // what cannot be read cannot be salvaged
	return log
}

// Carve yields whatever looks like a row, of any table or index, so the caller
// must go by checksums. A row's values are nil, int64, string or []byte. Closing
// the file drops this process's locks on it, so it is for one about to be replaced.
func Carve(path string, pageSize int, log []byte, yield func(rowid int64, row []any)) {
	c := carver{size: pageSize, logged: framesOf(log, pageSize)}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			c.file = file
			c.pages = uint32((info.Size() + int64(pageSize) - 1) / int64(pageSize))
		}
	}
	for n := range c.pages {
		if c.logged[n+1] == nil {
			c.cells(c.page(n+1), yield)
		}
	}
	for _, page := range c.logged {
		c.cells(page, yield)
	}
}

// framesOf returns the last committed state of each page in a log. Frames with
// another salt are left from before the log was last emptied.
func framesOf(log []byte, pageSize int) map[uint32][]byte {
	committed := map[uint32][]byte{}
	pending := map[uint32][]byte{}
	for at := logHeader; at+frameHeader+pageSize <= len(log); at += frameHeader + pageSize {
		if salt := log[at+8:][:8]; !bytes.Equal(salt, log[16:24]) && !bytes.Equal(salt, log[logHeader+8:][:8]) {
			continue
		}
		pending[binary.BigEndian.Uint32(log[at:])] = log[at+frameHeader:][:pageSize:pageSize]
		if commits := binary.BigEndian.Uint32(log[at+4:]) != 0; commits {
			for n, page := range pending {
				committed[n] = page
			}
			clear(pending)
		}
	}
	return committed
}

type carver struct {
	file   *os.File
	size   int
	pages  uint32 // in the file
	logged map[uint32][]byte
}

// page has zeros where it cannot be read.
func (c *carver) page(n uint32) []byte {
	if page := c.logged[n]; page != nil {
		return page
	}
	page := make([]byte, c.size)
	if n >= 1 && n <= c.pages {
		_, _ = c.file.ReadAt(page, int64(n-1)*int64(c.size))
	}
	return page
}

func (c *carver) cells(page []byte, yield func(int64, []any)) {
	header := 8
	child := 0
	mostLocal := (c.size-12)*64/255 - 23
	switch page[0] {
	case tableLeaf:
		mostLocal = c.size - 35
	case indexInterior:
		header = 12
		child = 4
	case indexLeaf:
	default:
		return
	}
	for i := range min(int(binary.BigEndian.Uint16(page[3:])), (c.size-header)/2) {
		at := int(binary.BigEndian.Uint16(page[header+2*i:])) + child
		if at >= c.size {
			continue
		}
		var rowid int64
		length, cell := varint(page[at:])
		if page[0] == tableLeaf {
			rowid, cell = varint(cell)
		}
		if row := decodeRow(c.payload(cell, length, mostLocal)); row != nil {
			yield(rowid, row)
		}
	}
}

// payload joins the part in a cell with the rest, which is in a chain of pages.
func (c *carver) payload(cell []byte, length int64, mostLocal int) []byte {
	if length <= 0 || length > min(1<<30, int64(c.size)*(int64(c.pages)+int64(len(c.logged)))) {
		return nil
	}
	total := int(length)
	leastLocal := (c.size-12)*32/255 - 23
	if total <= mostLocal {
		return cell[:min(total, len(cell))]
	}
	local := leastLocal + (total-leastLocal)%(c.size-4)
	if local > mostLocal {
		local = leastLocal
	}
	if local+4 > len(cell) {
		return nil
	}
	payload := bytes.Clone(cell[:local])
	visited := map[uint32]bool{}
	for next := binary.BigEndian.Uint32(cell[local:]); len(payload) < total && next != 0; {
		if visited[next] { // or each such cell would cost as much as the whole file
			return nil
		}
		visited[next] = true
		page := c.page(next)
		next = binary.BigEndian.Uint32(page)
		payload = append(payload, page[4:min(c.size, 4+total-len(payload))]...)
	}
	return payload
}

func varint(b []byte) (n int64, rest []byte) {
	for i, digit := range b {
		if i == 8 {
			return n<<8 | int64(digit), b[9:]
		}
		n = n<<7 | int64(digit&0x7F)
		if digit < 0x80 {
			return n, b[i+1:]
		}
	}
	return -1, nil
}

// decodeRow returns nil for what is not a record, or has a float: no table does.
func decodeRow(payload []byte) (row []any) {
	length, rest := varint(payload)
	begin := len(payload) - len(rest)
	if length < int64(begin) || length > int64(len(payload)) {
		return nil
	}
	for types, body := payload[begin:length], payload[length:]; len(types) > 0; {
		var kind int64
		kind, types = varint(types)
		size := (kind - 12) / 2
		if kind >= 0 && kind < 12 {
			size = []int64{0, 1, 2, 3, 4, 6, 8, -1, 0, 0, -1, -1}[kind]
		}
		if size < 0 || size > int64(len(body)) {
			return nil
		}
		row = append(row, decodeValue(kind, body[:size]))
		body = body[size:]
	}
	return row
}

func decodeValue(kind int64, b []byte) any {
	switch {
	case kind == 0:
		return nil
	case kind == 8 || kind == 9:
		return kind - 8
	case kind < 8:
		n := int64(int8(b[0]))
		for _, digit := range b[1:] {
			n = n<<8 | int64(digit)
		}
		return n
	case kind%2 == 0:
		return b
	}
	return string(b)
}

// Assign copies a carved row into fields, and reports whether it fits them. The
// rowid stands for a first value that is nil, as it does for an INTEGER PRIMARY KEY.
func Assign(rowid int64, row []any, fields ...any) bool {
	fits := len(row) == len(fields)
	for i := 0; fits && i < len(row); i++ {
		switch field := fields[i].(type) {
		case *int64:
			*field, fits = row[i].(int64)
			if i == 0 && row[i] == nil {
				*field = rowid
				fits = true
			}
		case *string:
			*field, fits = row[i].(string)
		case *[]byte:
			*field, fits = row[i].([]byte)
		}
	}
	return fits
}
