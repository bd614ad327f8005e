package copytest

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/readinglog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var (
	longAgo  = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	farAhead = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
)

// history is what a command finds in a data folder, but for the readings.
type history struct {
	Ledger, Summaries, Events, Corrections, Losses []string
	Unsummarized                                   []ledger.Period
}

func historyOf(t testing.TB, dir string) history {
	t.Helper()
	h, err := readHistory(t, dir)
	must(t, err)
	return h
}

func readHistory(t testing.TB, dir string) (h history, err error) {
	reader, err := store.OpenReader(dir)
	if err != nil {
		return h, err
	}
	defer reader.Close()
	if err := reader.Readings.Ledger(h.addLedger); err != nil {
		return h, err
	}
	all := summary.Query{Select: func(summary.Series) bool { return true }}
	if err := summary.Read(t.Context(), reader, all, h.addSummaries); err != nil {
		return h, err
	}
	err = reader.Events.Between(longAgo, farAhead, nil, func(e *sdk.Event) error {
		h.Events = append(h.Events, fmt.Sprint(*e))
		return nil
	})
	if err != nil {
		return h, err
	}
	corrections, lost, err := reader.Events.Corrections()
	if err != nil {
		return h, err
	}
	for _, e := range corrections {
		h.Corrections = append(h.Corrections, e.ID)
	}
	h.Corrections = append(h.Corrections, fmt.Sprint(len(lost), reader.Events.ListedCorrections()))
	for _, loss := range reader.Losses() {
		h.Losses = append(h.Losses, fmt.Sprint(loss))
	}
	h.Unsummarized = reader.Readings.Unsummarized()
	return h, reader.Damage()
}

func (h *history) addLedger(l *ledger.Ledger) error {
	h.Ledger = nil
	for _, key := range l.Keys() {
		runs, err := l.Runs(key, longAgo, farAhead)
		if err != nil {
			return err
		}
		for _, run := range runs {
			names := run.Layout.Names
			run.Layout = nil
			h.Ledger = append(h.Ledger, fmt.Sprint(key, run, names))
		}
		h.Ledger = append(h.Ledger, fmt.Sprint(key, "inherited", l.Inherited(key)))
	}
	roll, err := l.Roll(farAhead)
	for _, state := range roll {
		h.Ledger = append(h.Ledger, fmt.Sprint(state.Key, state.Schedule, "due", state.Due))
	}
	return err
}

// addSummaries joins the cells that follow each other in a quarter hour. Where a store divides them depends on which
// readings it still had.
func (h *history) addSummaries(b *summary.Book) error {
	h.Summaries = nil
	for _, e := range b.Entries(func(*summary.Entry) bool { return true }) {
		cells, err := b.Cells(nil, e, longAgo.UnixNano(), farAhead.UnixNano())
		if err != nil {
			return err
		}
		h.Summaries = append(h.Summaries, fmt.Sprint(e.Series, e.First, e.Last))
		for _, c := range joinCells(cells) {
			h.Summaries = append(h.Summaries, fmt.Sprint(e.Series, time.Unix(0, c.First).UTC(), c))
		}
	}
	return nil
}

// joinOrigins adds those of the cell that follows.
func joinOrigins(origins []summary.Origin, next summary.Cell) []summary.Origin {
	joined := slices.Concat(origins, next.Origins)
	joined[len(origins)].From = next.First
	return slices.CompactFunc(joined, func(a, b summary.Origin) bool {
		a.From = b.From
		return a == b
	})
}

func joinCells(cells []summary.Cell) []summary.Cell {
	var joined []summary.Cell
	for _, c := range cells {
		if len(c.Samples) > 0 {
			c.Min = c.Samples[0].Value
			c.Max = c.Samples[len(c.Samples)-1].Value
		}
		if len(joined) == 0 || !continues(joined[len(joined)-1], c) {
			joined = append(joined, c)
			continue
		}
		last := &joined[len(joined)-1]
		last.Count += c.Count
		last.Origins = joinOrigins(last.Origins, c)
		last.Sum += c.Sum
		last.Max = math.Max(last.Max, c.Max)
		last.Min = math.Min(last.Min, c.Min)
	}
	for i := range joined {
		joined[i].Samples = nil
	}
	return joined
}

func continues(a, b summary.Cell) bool {
	sameQuarter := summary.Floor(a.First, summary.Quarter) == summary.Floor(b.First, summary.Quarter)
	return sameQuarter && a.Interval == b.Interval && a.Facts == b.Facts && b.First == a.Last()+a.Interval
}

func queryFrom(from time.Time) store.Query {
	return store.Query{From: from, To: farAhead, Source: func(*sdk.Source) bool { return true }}
}

// wholeFrom returns the time from which a folder has all its readings, which is zero if it has removed none.
func wholeFrom(t testing.TB, dir string) time.Time {
	t.Helper()
	reader, err := store.OpenReader(dir)
	must(t, err)
	defer reader.Close()
	from, err := reader.Readings.WholeFrom(queryFrom(longAgo))
	must(t, err)
	return from
}

// recordsOf describes the readings and outages that begin at a time or later.
func recordsOf(t testing.TB, dir string, from time.Time) []string {
	t.Helper()
	reader, err := store.OpenReader(dir)
	must(t, err)
	defer reader.Close()
	var records []string
	err = reader.Readings.Query(queryFrom(longAgo), func(record sdk.Record) error {
		device := readinglog.SourceOf(record).Device
		if r, ok := record.(*sdk.Reading); ok && !r.Slot.Before(from) {
			records = append(records, fmt.Sprint(device, r.Slot, r.Revision, r.Flags, r.Values, r.Problems))
		}
		if o, ok := record.(*sdk.Outage); ok && !o.From.Before(from) {
			records = append(records, fmt.Sprint(device, o.From, o.To, o.Quality, o.Reason))
		}
		return nil
	})
	must(t, err)
	return records
}

// expectHistory fails unless a folder is undamaged and has a history.
func expectHistory(t testing.TB, dir string, want history) {
	t.Helper()
	if diff := cmp.Diff(want, historyOf(t, dir)); diff != "" {
		t.Fatalf("the history differs (-want +got):\n%s", diff)
	}
	verdict, err := store.Verify(dir, summary.Schema)
	if err != nil || len(verdict.Damage) > 0 {
		t.Fatalf("verify: %+v, %v", verdict, err)
	}
}

// expectSame fails unless two folders have the same history, and the same records from where both are whole.
func expectSame(t testing.TB, origin, copyDir string) {
	t.Helper()
	expectHistory(t, copyDir, historyOf(t, origin))
	from := slices.MaxFunc([]time.Time{wholeFrom(t, origin), wholeFrom(t, copyDir)}, time.Time.Compare)
	if diff := cmp.Diff(recordsOf(t, origin, from), recordsOf(t, copyDir, from)); diff != "" {
		t.Fatalf("the records from %v on differ (-origin +copy):\n%s", from, diff)
	}
}

// fileStates returns the checksum and the time of each file in a folder, by its path.
func fileStates(t testing.TB, dir string) map[string]string {
	t.Helper()
	states := map[string]string{}
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		states[path] = fmt.Sprint(crc32.ChecksumIEEE(content), info.ModTime())
		return err
	})
	must(t, err)
	return states
}

func expectUnchanged(t testing.TB, dir string, before map[string]string) {
	t.Helper()
	if after := fileStates(t, dir); !maps.Equal(before, after) {
		t.Errorf("the files have changed (-before +after):\n%s", cmp.Diff(before, after))
	}
}
