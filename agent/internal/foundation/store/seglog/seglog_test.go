package seglog

import (
	"bytes"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/codec"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

// These tests fill the log with a format of their own: each record is a row with one word and its checksum.

const wordSchema = "CREATE TABLE words (sequence INTEGER PRIMARY KEY, checksum INTEGER, word TEXT)"

var wordFormat = Format{PageSize: sqlite.PageSize, Check: checkWords, Salvage: salvageWords}

type wordRow struct {
	sequence, checksum int64
	word               string
}

func (r *wordRow) fields() []any { return []any{&r.sequence, &r.checksum, &r.word} }

func (r *wordRow) intact() bool { return r.checksum == codec.Checksum([]byte(r.word), r.sequence) }

const lostWord = "(lost)"

func insertWord(tx *sql.Tx, sequence int64, word string) error {
	_, err := tx.Exec("INSERT INTO words VALUES (?, ?, ?)", sequence, codec.Checksum([]byte(word), sequence), word)
	return err
}

func readWords(s *Segment, from int64) ([]string, error) {
	rows, err := sqlite.Collect(s.DB, (*wordRow).fields, "SELECT * FROM words WHERE sequence >= ? ORDER BY sequence", from)
	if err != nil {
		return nil, err
	}
	var words []string
	for _, row := range rows {
		if !row.intact() {
			return nil, codec.ErrChecksum
		}
		words = append(words, row.word)
	}
	return words, nil
}

func checkWords(s *Segment, want catalog.Entry) (catalog.Entry, error) {
	_, err := readWords(s, 0)
	return want, err
}

func salvageWords(into *sql.DB, want catalog.Entry, rows Rows) (Salvaged, error) {
	whole := map[int64]string{}
	for rowid, values := range rows {
		var row wordRow
		if sqlite.Assign(rowid, values, row.fields()...) && row.intact() {
			whole[row.sequence] = row.word
		}
	}
	salvaged := Salvaged{Found: want}
	if _, err := into.Exec(wordSchema); err != nil {
		return salvaged, err
	}
	err := sqlite.Transact(into, func(tx *sql.Tx) error {
		for sequence := range want.Count {
			word, ok := whole[sequence]
			if !ok {
				word = lostWord
				salvaged.AddLost(sequence, sequence+1)
			}
			if err := insertWord(tx, sequence, word); err != nil {
				return err
			}
		}
		return nil
	})
	return salvaged, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wordLog is a folder whose series of blocks holds words.
type wordLog struct {
	t        *testing.T
	folder   *Folder
	backlogs []Backlog
}

func newWordLog(t *testing.T) *wordLog {
	limits := Limits{Retention: time.Hour, MaxDisk: 1 << 30, StreamDisk: 1 << 30}
	folder := NewFolder(datadir.Dir(t.TempDir()), limits, clock.System{}, slog.New(slog.DiscardHandler))
	t.Cleanup(folder.Close)
	l := &wordLog{t: t, folder: folder}
	folder.Hooks.Backlogs = func() ([]Backlog, error) { return l.backlogs, nil }
	folder.Writer(catalog.Blocks).Resume(catalog.Position{Segment: 1})
	return l
}

// addSegment stores words in a segment of their own.
func (l *wordLog) addSegment(words ...string) {
	w := l.folder.Writer(catalog.Blocks)
	must(l.t, w.StartSegment(w.End().Segment, wordSchema))
	for i, word := range words {
		must(l.t, w.Segment().Write(func(tx *sql.Tx) error { return insertWord(tx, int64(i), word) }))
		added := catalog.NewEntry(w.Segment().Name)
		added.Count = int64(i + 1)
		w.NoteCommit(added, int64(len(word)))
	}
	w.EndSegment()
}

// words walks through the whole log.
func (l *wordLog) words(reader *Reader) []string {
	defer reader.Close()
	read := func(at catalog.Position) (words []string, next int64, err error) {
		name := catalog.Name{Series: catalog.Blocks, ID: at.Segment}
		err = reader.ReadSegment(name, func(s *Segment, _ catalog.Entry) (err error) {
			words, err = readWords(s, at.Sequence)
			return err
		})
		return words, 0, err
	}
	walk := Walk[string]{Reader: reader, Series: catalog.Blocks, Read: read}

	var all []string
	var from catalog.Position
	for {
		first, words, err := walk.Next(from)
		must(l.t, err)
		if len(words) == 0 {
			return all
		}
		all = append(all, words...)
		from = first.Add(len(words))
	}
}

func TestSegmentsGoByWhatTheyCostAndThenByAge(t *testing.T) {
	l := newWordLog(t)
	for _, word := range []string{"lacked", "free", "held", "pinned"} {
		l.addSegment(word)
	}
	l.backlogs = []Backlog{{Output: "db", Series: catalog.Blocks, End: catalog.Position{Segment: 2}}}
	l.folder.Holds.Set("reader", catalog.Blocks, catalog.Position{Segment: 3})
	l.folder.Holds.Pin(catalog.Blocks, catalog.Position{Segment: 4})

	var order []int64
	for _, candidate := range l.folder.Trimmer.Candidates(catalog.Blocks, l.backlogs) {
		order = append(order, candidate.ID)
	}
	if !slices.Equal(order, []int64{2, 3, 1}) {
		t.Errorf("the segments would go in the order %v", order)
	}

	// With no room at all, a backlog still stays for as long as its loss cannot be recorded.
	l.folder.Quota.SetLimits(Limits{Retention: time.Hour, StreamDisk: 1})
	errRefused := errors.New("refused")
	err := l.folder.Trimmer.Trim(catalog.Blocks, func(Candidate) (bool, error) { return false, errRefused })
	if left := l.words(l.folder.NewReader()); !errors.Is(err, errRefused) || !slices.Equal(left, []string{"lacked", "pinned"}) {
		t.Errorf("the trim gives %v, and leaves %v", err, left)
	}
}

func TestDamageIsPassedOverOrRepairedAndKeepsThePositions(t *testing.T) {
	l := newWordLog(t)
	l.addSegment("first", "second", "third")
	l.addSegment("fourth")
	damaged := catalog.Name{Series: catalog.Blocks, ID: 1}
	path := l.folder.Dir.Path(damaged.File())
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.ReplaceAll(content, []byte("second"), []byte("secund")), datadir.FileMode))

	passive := l.folder.NewPassiveReader()
	if words := l.words(passive); !slices.Equal(words, []string{"fourth"}) || !passive.Damage.Has(damaged.File()) {
		t.Errorf("a reader that cannot repair gets %v, and the damage %v", words, passive.Damage.All())
	}

	l.folder.Hooks.Repair = func(string) error { return l.folder.Repairer.Repair(damaged, wordFormat, nil) }
	if diff := cmp.Diff([]string{"first", lostWord, "third", "fourth"}, l.words(l.folder.NewReader())); diff != "" {
		t.Error(diff)
	}
	losses := l.folder.Losses.Unreported()
	if len(losses) != 1 || losses[0].Records != 1 || losses[0].Kept == "" || !datadir.Exists(l.folder.Dir.Path(losses[0].Kept)) {
		t.Errorf("the losses are %+v", losses)
	}
}
