package sqlite

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// smallPage is SQLite's least page size. It keeps inputs short enough to fuzz.
const smallPage = 512

// smallDatabase returns the file and the write-ahead log of a database with an index and a row that spans pages.
func smallDatabase(t testing.TB) (file, wal []byte) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "small.db")
	err := Create(path, `PRAGMA page_size = 512;
		CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT UNIQUE, n INTEGER, data BLOB);
		INSERT INTO t VALUES (1, 'short', -70000, x'01'), (2, 'long', 1, zeroblob(900))`)
	if err != nil {
		t.Fatal(err)
	}
	db, err := OpenForWriting(path, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	err = Transact(db, func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT INTO t VALUES (3, 'logged', NULL, x'02')")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	file, err = os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return file, ReadWAL(path)
}

// carveBytes carves a file with this content. It fails if the rows hold more than the input
// can account for, since such a file could keep a start busy or take all memory.
func carveBytes(t *testing.T, path string, file, wal []byte, yield func(rowid int64, row []any)) {
	t.Helper()
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
	allowance := (len(file) + len(wal) + smallPage) * smallPage
	for rowid, row := range Carve(path, smallPage, wal) {
		if len(row) == 0 {
			t.Fatal("a row has no values")
		}
		for _, value := range row {
			switch v := value.(type) {
			case nil, int64:
			case string:
				allowance -= len(v)
			case []byte:
				allowance -= len(v)
			default:
				t.Fatalf("a value is a %T", v)
			}
		}
		if allowance < 0 {
			t.Fatal("the rows hold far more than the file")
		}
		yield(rowid, row)
	}
}

func TestCarveFindsTheRowsOfTheFileAndOfItsLog(t *testing.T) {
	file, wal := smallDatabase(t)
	sizes := map[string]int{}
	carveBytes(t, filepath.Join(t.TempDir(), "carved.db"), file, wal, func(_ int64, row []any) {
		if len(row) == 4 {
			sizes[row[1].(string)] = len(row[3].([]byte))
		}
	})
	if len(sizes) != 3 || sizes["short"] != 1 || sizes["long"] != 900 || sizes["logged"] != 1 {
		t.Errorf("found %v", sizes)
	}
}

// loopingPage is a leaf whose cells all claim a blob of so many bytes, continued in a page that leads to itself.
func loopingPage(blobBytes int) []byte {
	page := make([]byte, smallPage)
	const cells = 4
	const cellAt = 20
	page[0] = tableLeaf
	binary.BigEndian.PutUint16(page[3:], cells)
	for i := range cells {
		binary.BigEndian.PutUint16(page[8+2*i:], cellAt)
	}
	threeByteVarint := func(n int) []byte { return []byte{byte(n>>14) | 0x80, byte(n>>7) | 0x80, byte(n) & 0x7F} }
	total := 4 + blobBytes
	cell := append(threeByteVarint(total), 1, 4) // the rowid, and the length of the record's header
	cell = append(cell, threeByteVarint(12+2*blobBytes)...)
	copy(page[cellAt:], cell)
	const minLocal = (smallPage-12)*32/255 - 23
	local := minLocal + (total-minLocal)%(smallPage-4)
	binary.BigEndian.PutUint32(page[cellAt+4+local:], 1)
	return page
}

func TestCarveDoesNotFollowAChainOfPagesInACircle(t *testing.T) {
	const pages = 400
	circle := make([]byte, smallPage)
	binary.BigEndian.PutUint32(circle, 1)
	file := slices.Concat(circle, bytes.Repeat(loopingPage((pages-1)*(smallPage-4)+50), pages))
	carveBytes(t, filepath.Join(t.TempDir(), "carved.db"), file, nil, func(int64, []any) {
		t.Fatal("a row was made of one page over and over")
	})
}

func FuzzCarve(f *testing.F) {
	file, wal := smallDatabase(f)
	f.Add(file, wal)
	f.Add(file[:len(file)-100], []byte{})
	f.Add(loopingPage(560), wal[:len(wal)/2])
	path := filepath.Join(f.TempDir(), "carved.db")
	f.Fuzz(func(t *testing.T, file, wal []byte) {
		carveBytes(t, path, file, wal, func(rowid int64, row []any) {
			Assign(rowid, row, new(int64), new(string), new(int64), new([]byte))
		})
	})
}

// FuzzCarveCell goes straight to a cell, which the fuzzing of whole files seldom changes.
func FuzzCarveCell(f *testing.F) {
	f.Add([]byte{6, 1, 4, 0, 1, 15, 7, 'a'}, byte(tableLeaf))
	f.Add([]byte{0x85, 0, 3, 0x89, 0x7F}, byte(indexLeaf))
	f.Add(bytes.Repeat([]byte{0xFF}, 20), byte(indexInterior))
	f.Fuzz(func(t *testing.T, cell []byte, kind byte) {
		cell = cell[:min(len(cell), smallPage-14)]
		page := make([]byte, smallPage)
		page[0] = kind
		page[4] = 1 // the number of cells
		at := smallPage - len(cell)
		binary.BigEndian.PutUint16(page[8:], uint16(at))
		binary.BigEndian.PutUint16(page[12:], uint16(at))
		copy(page[at:], cell)
		c := carver{pageSize: smallPage, walPages: map[uint32][]byte{1: page, 2: page}}
		for _, row := range c.rows(page) {
			if len(row) == 0 {
				t.Fatal("a row has no values")
			}
		}
	})
}
