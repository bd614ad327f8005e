package store

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// No batch can be read without the roll, so it has a spare on other pages.
const (
	segmentSchema = `
CREATE TABLE roll (first INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE spare_roll (first INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE batches (
	seq_end INTEGER PRIMARY KEY, count INTEGER NOT NULL, kind INTEGER NOT NULL,
	first_slot INTEGER NOT NULL, last_slot INTEGER NOT NULL, first_source INTEGER NOT NULL, last_source INTEGER NOT NULL,
	revision INTEGER NOT NULL, head INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL);`
	insertRoll  = "INSERT OR REPLACE INTO roll VALUES (?1, ?2, ?3); INSERT OR REPLACE INTO spare_roll VALUES (?1, ?2, ?3);"
	insertBatch = "INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)

var errMissing = errors.New("records are missing")

// segment is one file of the store, open for reading or for writing.
type segment struct {
	name
	path string
	db   *sql.DB
	read *sql.Stmt // the query for a batch, once it has been needed

	// What a reader has learnt of it.
	members []ledger.Enrollment
	sources []*sdk.Source
	runs    map[string]*sdk.Run
}

func (f folder) openSegment(n name) (*segment, error) {
	db, err := sqlite.OpenForReading(f.segment(n))
	if err != nil {
		return nil, err
	}
	return &segment{name: n, path: f.segment(n), db: db, runs: map[string]*sdk.Run{}}, nil
}

// createSegment makes a segment and lists it in the catalog, so that readers see it.
func (s *Store) createSegment(n name, schema string, args ...any) (*segment, error) {
	if err := s.withRoom(s.take); err != nil { // its folder may have been deleted with the last one
		return nil, err
	}
	made := &segment{name: n, path: s.folder.segment(n)}
	err := s.withRoom(func() error {
		err := sqlite.Create(made.path, schema, args...)
		if err == nil {
			made.db, err = sqlite.OpenForWriting(made.path, min(4<<20, s.segmentBytes(n.Series)/2))
		}
		return err
	})
	if err != nil {
		// Readers leave a segment for good once they see a later one.
		return nil, errors.Join(err, sqlite.Remove(made.path))
	}
	s.inCatalog(func(c *catalog) { c.add(entry{name: n, Open: true, span: noSlots}) })
	return made, nil
}

// seal ends the writing of a segment.
func (s *Store) seal(last *segment) {
	// A reader would keep the log from being emptied. After a failure it stays, and is as good.
	_, _ = last.db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
	last.db.Close()
	s.closeEntry(entry{name: last.name, span: noSlots})
}

func (s *segment) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", doing, s.path, err)
}

// append commits batches after the sequence number from, and returns what it has added.
// Doing so again is harmless, since a commit that reports failure may have happened.
func (s *segment) append(from int64, batches []batch, roll *register) (entry, error) {
	added := entry{name: s.name, Count: from, span: noSlots}
	err := s.write(func(tx *sql.Tx) error {
		if guests := roll.members[roll.written:]; len(guests) > 0 {
			data, err := encodeRoll(guests)
			if err == nil {
				_, err = tx.Exec(insertRoll, roll.written, checksum(data, s.ID, int64(roll.written)), data)
			}
			if err != nil {
				return err
			}
		}
		insert, err := tx.Prepare(insertBatch)
		if err != nil {
			return err
		}
		for _, b := range batches {
			b.place(s.ID, added.Count)
			if _, err := insert.Exec(b.fields()...); err != nil {
				return err
			}
			added.include(b.entry())
		}
		return nil
	})
	return added, err
}

// write notices a deleted file too, to which SQLite would go on writing.
func (s *segment) write(use func(*sql.Tx) error) error {
	err := exists(s.path)
	if err == nil {
		err = sqlite.Transact(s.db, use)
	}
	return s.explain("writing to", err)
}

// rollPart is a row of the roll.
type rollPart struct {
	first, checksum int64
	data            []byte
}

func (p *rollPart) fields() []any { return []any{&p.first, &p.checksum, &p.data} }

func (p *rollPart) decode(segment int64) ([]ledger.Enrollment, error) {
	if p.checksum != checksum(p.data, segment, p.first) {
		return nil, errChecksum
	}
	return decodeRoll(p.data)
}

func (s *segment) roll(table string) (members []ledger.Enrollment, err error) {
	parts, err := sqlite.Collect(s.db, (*rollPart).fields, "SELECT first, checksum, data FROM "+table+" ORDER BY first")
	for i := 0; i < len(parts) && err == nil; i++ {
		var more []ledger.Enrollment
		more, err = parts[i].decode(s.ID)
		if parts[i].first != int64(len(members)) {
			err = errMissing
		}
		members = append(members, more...)
	}
	if err == nil && len(parts) == 0 {
		err = errMissing
	}
	if err != nil {
		return nil, fmt.Errorf("the list of devices: %w", err)
	}
	return members, nil
}

// batchAt returns the batch that has a record, and nil at the end of the segment. With
// an error it returns the batch that was found instead, if there was one.
func (s *segment) batchAt(sequence int64, want entry) (b *batch, err error) {
	if !want.Open && sequence >= want.Count {
		return nil, nil
	}
	if s.read == nil {
		s.read, err = s.db.Prepare("SELECT " + batchColumns + " FROM batches WHERE seq_end > ? ORDER BY seq_end LIMIT 1")
		if err != nil {
			return nil, err
		}
	}
	b = &batch{}
	switch err := s.read.QueryRow(sequence).Scan(b.fields()...); {
	case errors.Is(err, sql.ErrNoRows) && sequence >= want.Count:
		return nil, nil
	case errors.Is(err, sql.ErrNoRows):
		return nil, errMissing
	case err != nil:
		return nil, err
	case !b.intact(s.ID):
		return b, errChecksum
	case b.end-b.count > sequence || b.end <= sequence:
		return b, errMissing
	}
	return b, nil
}

// find returns where the batches begin that reach into a period and a range of sources,
// and their first slots. It checks the columns that it goes by, and returns what it has found in any case.
func (s *segment) find(want entry, from, to time.Time, firstSource, lastSource int) (found [][2]int64, err error) {
	var records, end, wrong int64
	var list []byte
	err = s.db.QueryRow("SELECT coalesce(sum(count), 0), coalesce(max(seq_end), 0), count(*) FILTER (WHERE head IS NOT "+headSum+"),"+
		" json_group_array(json_array(seq_end - count, first_slot))"+
		" FILTER (WHERE last_slot >= ? AND first_slot < ? AND last_source >= ? AND first_source <= ?) FROM batches",
		from.UnixNano(), to.UnixNano(), firstSource, lastSource).Scan(&records, &end, &wrong, &list)
	if err == nil {
		err = json.Unmarshal(list, &found)
	}
	switch {
	case err != nil:
		return nil, err
	case wrong > 0:
		return found, errChecksum
	case records != end || end < want.Count:
		return found, errMissing
	}
	return found, nil
}

// checkBatches reads a whole segment of readings, and returns what it holds.
func (s *segment) checkBatches(want entry) (entry, error) {
	found := entry{name: s.name, span: noSlots}
	members, err := s.roll("roll")
	if err == nil {
		_, err = s.roll("spare_roll")
	}
	for err == nil {
		var b *batch
		b, err = s.batchAt(found.Count, want)
		if b == nil || err != nil {
			break
		}
		found.include(b.entry())
		if b.lastSource >= int64(len(members)) {
			err = errStranger
		}
	}
	if err == nil {
		_, err = s.find(want, time.Unix(0, 0), time.Unix(0, 0), 0, -1)
	}
	return found, err
}

// checkSegment reads a whole segment, and returns what it holds.
func (f folder) checkSegment(want entry) (entry, error) {
	s, err := f.openSegment(want.name)
	if err != nil {
		return entry{}, err
	}
	defer s.db.Close()
	return s.check(want)
}

func (s *segment) check(want entry) (entry, error) {
	if err := sqlite.CheckPages(s.db, "1"); err != nil {
		return entry{}, err
	}
	if want.Series == Blocks {
		return s.checkBlocks(want)
	}
	return s.checkBatches(want)
}
