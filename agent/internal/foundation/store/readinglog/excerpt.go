package readinglog

import (
	"database/sql"
	"encoding/json"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
)

// Excerpt is consecutive rows of one segment, on their way to a copy of the store.
type Excerpt struct {
	// From is the position of the first record.
	From catalog.Position `json:"from"`
	// Roll has the rows of the roll that the copy lacks for these batches.
	Roll    []rollRow `json:"roll,omitempty"`
	Batches []batch   `json:"batches,omitempty"`
	// Last says that the segment has no more records, and never will.
	Last bool `json:"last,omitempty"`
}

// A row is sent as a JSON array of its columns.

// MarshalJSON implements [json.Marshaler].
func (r *rollRow) MarshalJSON() ([]byte, error) { return json.Marshal(r.fields()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (r *rollRow) UnmarshalJSON(text []byte) error { return unmarshalColumns(text, r.fields()) }

// MarshalJSON implements [json.Marshaler].
func (b *batch) MarshalJSON() ([]byte, error) { return json.Marshal(b.fields()) }

// UnmarshalJSON implements [json.Unmarshaler].
func (b *batch) UnmarshalJSON(text []byte) error { return unmarshalColumns(text, b.fields()) }

func unmarshalColumns(text []byte, fields []any) error {
	var columns []json.RawMessage
	if err := json.Unmarshal(text, &columns); err != nil {
		return err
	}
	if len(columns) != len(fields) {
		return ErrBadExcerpt
	}
	for i, column := range columns {
		if err := json.Unmarshal(column, fields[i]); err != nil {
			return err
		}
	}
	return nil
}

// maxBatchHeadBytes is about the most that a batch's columns other than its data take in JSON.
const maxBatchHeadBytes = 128

// Bytes returns about how much the excerpt takes.
func (x *Excerpt) Bytes() int {
	bytes := maxBatchHeadBytes
	for _, row := range x.Roll {
		bytes += len(row.data) + maxBatchHeadBytes
	}
	for _, b := range x.Batches {
		bytes += len(b.data) + maxBatchHeadBytes
	}
	return bytes
}

// End returns the position after the last record.
func (x *Excerpt) End() catalog.Position {
	if len(x.Batches) == 0 {
		return x.From
	}
	return catalog.Position{Segment: x.From.Segment, Sequence: x.Batches[len(x.Batches)-1].end}
}

// Revised returns a span that covers the slots of all revised readings.
func (x *Excerpt) Revised() catalog.Span {
	span := catalog.NoSlots
	for _, b := range x.Batches {
		if b.revision > 1 {
			span = span.Join(b.entry().Span)
		}
	}
	return span
}

// ReadExcerpt returns about maxBytes of a segment from a sequence number on, and nothing beyond the count in its entry.
// devices is how many the copy has of the segment's roll.
func ReadExcerpt(db *sql.DB, e catalog.Entry, from, devices int64, maxBytes int) (Excerpt, error) {
	x := Excerpt{From: catalog.Position{Segment: e.ID, Sequence: from}}
	s := newSegmentReader(db, e.Name)
	plain := repacker{segment: s}
	lastSource := int64(-1)
	for bytes := 0; x.End().Sequence < e.Count && bytes < maxBytes; {
		b, err := s.batchAt(x.End().Sequence, e)
		if err != nil {
			return Excerpt{}, err
		}
		b, err = plain.batchFrom(b, x.End().Sequence)
		if err != nil {
			return Excerpt{}, err
		}
		x.Batches = append(x.Batches, *b)
		bytes += len(b.data) + maxBatchHeadBytes
		lastSource = max(lastSource, b.lastSource)
	}
	x.Last = !e.Open && x.End() == e.End()

	if from == 0 {
		devices = 0 // Until the first commit, the first row of an empty roll can still be replaced.
	}
	if devices > 0 && lastSource < devices {
		return x, nil
	}
	var err error
	x.Roll, err = readRollRows(db, e.ID, devices, lastSource)
	return x, err
}

func newSegmentReader(db *sql.DB, name catalog.Name) *segmentReader {
	return &segmentReader{Segment: &seglog.Segment{Name: name, DB: db}}
}

// readRollRows returns the rows of a roll from the one that has the device with the index first to the one with last.
func readRollRows(db *sql.DB, segment, first, last int64) ([]rollRow, error) {
	const query = `SELECT first, checksum, data FROM roll
		WHERE first >= (SELECT max(first) FROM roll WHERE first <= ?1) AND first <= max(?1, ?2) ORDER BY first`
	rows, err := sqlite.Collect(db, (*rollRow).fields, query, first, last)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, seglog.ErrMissing
	}
	devices, err := countDevices(segment, rows)
	if err == nil && devices <= last {
		return nil, errUnknownDevice
	}
	return rows, err
}

// countDevices checks consecutive rows of a roll, and returns the index after their last device.
func countDevices(segment int64, rows []rollRow) (int64, error) {
	next := rows[0].first
	for _, row := range rows {
		if row.first != next {
			return 0, seglog.ErrMissing
		}
		devices, err := row.decode(segment)
		if err != nil {
			return 0, err
		}
		next += int64(len(devices))
	}
	return next, nil
}

// ChecksumBefore returns the checksum of the batch that has the record before a sequence number, which the segment must
// have. It tells two stores apart that have different records at that position, unless it is [NoChecksum].
func ChecksumBefore(db *sql.DB, e catalog.Entry, sequence int64) (int64, error) {
	b, err := newSegmentReader(db, e.Name).batchAt(sequence-1, e)
	if err != nil {
		return 0, err
	}
	if b == nil {
		return 0, seglog.ErrMissing
	}
	return b.firstChecksum(), nil
}

// Extend returns the entry of an open segment together with the batches that it does not list yet.
func Extend(db *sql.DB, e catalog.Entry) (catalog.Entry, error) {
	s := newSegmentReader(db, e.Name)
	if e.Count > 0 {
		if _, err := s.batchAt(e.Count-1, e); err != nil {
			return e, err
		}
	}
	for {
		b, err := s.batchAt(e.Count, e)
		if b == nil || err != nil {
			return e, err
		}
		e.Include(b.entry())
	}
}

// SiteOf returns the site of the first device that a segment lists, or "" if it lists none.
func SiteOf(db *sql.DB, name catalog.Name) (string, error) {
	roll, err := newSegmentReader(db, name).readRoll(rollTable)
	if len(roll) == 0 {
		return "", err
	}
	return roll[0].Source.Site, nil
}
