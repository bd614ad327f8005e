package backfill

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

// Schema holds backfill's progress, apart from what has been filled, which is in the
// ledger, so that a restart does not start the attempts afresh, and which
// points each log holds, so that `rollcall gaps` needs no plugin.
var Schema = &sqlite.Schema{
	File: "backfill.db",
	Tables: []sqlite.Table{
		{Name: "logs", Columns: "site TEXT, input TEXT, device TEXT, points TEXT"},
		{Name: "attempts", Columns: "site TEXT, input TEXT, device TEXT, start INTEGER, stop INTEGER, time INTEGER"},
	},
	Consequence: "some gaps may be tried more often than max_attempts",
}

// firstPause doubles with each attempt, since a log can be written well after its slot.
const firstPause = time.Minute

// The outlooks of a gap.
const (
	BeingFetched = "being fetched"
	NoSource     = "no source"
	TooOld       = "too old"
	GaveUp       = "gave up"
	// WrongLog is for a log that was refused because its clock seems to be off.
	WrongLog = "check history.clock"
)

// attempt is one walk through a device's log for the slots in [from, to).
type attempt struct {
	from, to, at time.Time
	// refused says that the log proved to be wrong. That does not count towards max_attempts.
	refused bool
}

// refusedTime stands for the time of a refused attempt in the file. Only `rollcall gaps`
// reads those, since a start or a reload may bring the cure and so forgets them.
const refusedTime = 0

// tries is a period whose slots have been tried equally often, last at a time.
type tries struct {
	attempt
	count, refusals int
}

// after returns the tries with one more.
func (t tries) after(a attempt) tries {
	t.attempt = a
	if a.refused {
		t.refusals++
	} else {
		t.count++
	}
	return t
}

// count enters an attempt among periods that are in order and do not overlap.
func count(periods []tries, a attempt) (out []tries) {
	keep := func(from, to time.Time, t tries) {
		t.from = from
		t.to = to
		if from.Before(to) {
			out = append(out, t)
		}
	}
	rest := a.from // of the attempt
	for _, t := range periods {
		from := clamp(a.from, t.from, t.to)
		to := clamp(a.to, t.from, t.to)
		keep(rest, clamp(t.from, rest, a.to), tries{}.after(a))
		keep(t.from, from, t)
		keep(from, to, t.after(a))
		keep(to, t.to, t)
		rest = clamp(t.to, rest, a.to)
	}
	keep(rest, a.to, tries{}.after(a))
	return out
}

func clamp(t, low, high time.Time) time.Time {
	switch {
	case t.Before(low):
		return low
	case t.After(high):
		return high
	}
	return t
}

// Progress says what backfill can still do for the gaps.
type Progress struct {
	Window      time.Duration
	MaxAttempts int
	logs        map[ledger.Key][]string
	attempts    map[ledger.Key][]tries
}

// Load reads the logs and attempts of a data folder, if it has any.
func (p *Progress) Load(reader *store.Reader) error {
	p.logs = map[ledger.Key][]string{}
	p.attempts = map[ledger.Key][]tries{}
	if err := reader.ReadFile(Schema, p.load); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (p *Progress) load(db *sql.DB) error {
	p.logs = map[ledger.Key][]string{}
	p.attempts = map[ledger.Key][]tries{}
	type row struct {
		ledger.Key
		points       string
		from, to, at int64
	}
	logs, err := sqlite.Collect(db, func(r *row) []any { return []any{&r.Site, &r.Input, &r.Device, &r.points} }, "SELECT * FROM checked_logs")
	for _, r := range logs {
		p.logs[r.Key] = strings.Split(r.points, "\n")
	}
	attempts, failure := sqlite.Collect(db, func(r *row) []any { return []any{&r.Site, &r.Input, &r.Device, &r.from, &r.to, &r.at} }, "SELECT * FROM checked_attempts")
	for _, r := range attempts {
		p.attempts[r.Key] = count(p.attempts[r.Key], attempt{wire.Time(r.from), wire.Time(r.to), wire.Time(r.at), r.at == refusedTime})
	}
	if err = errors.Join(err, failure); err != nil {
		return fmt.Errorf("reading %s: %w", Schema.File, err)
	}
	return nil
}

// wants reports whether a log holds a point that the run has no checked value for.
func (p *Progress) wants(key ledger.Key, run ledger.Run, selects func(point string) bool) bool {
	qualities := run.Qualities()
	return slices.ContainsFunc(p.logs[key], func(point string) bool {
		return open(qualities.Point(point)) && slices.Contains(run.Layout.Names, point) && selects(point)
	})
}

// piece is slots that have all been tried equally often.
type piece struct {
	ledger.Run
	attempts int
	due      time.Time
	refused  bool // at the last try
}

// pieces divides the part of a run that is within the window.
func (p *Progress) pieces(key ledger.Key, run ledger.Run, now time.Time) (all []piece) {
	for rest := run.Within(now.Add(-p.Window), run.To); rest.Slots() > 0; {
		next := piece{}
		end := rest.To
		periods := p.attempts[key]
		switch i := sort.Search(len(periods), func(i int) bool { return periods[i].to.After(rest.From) }); {
		case i == len(periods):
		case periods[i].from.After(rest.From):
			end = periods[i].from
		default:
			t := periods[i]
			end = t.to
			next = piece{attempts: t.count, due: t.at.Add(firstPause << min(t.count+t.refusals-1, 6)), refused: t.refused}
		}
		next.Run = rest.Within(rest.From, end)
		rest = rest.Within(end, rest.To)
		all = append(all, next)
	}
	return all
}

// Outlook says what will become of the selected points of a run that is not Good.
func (p *Progress) Outlook(key ledger.Key, run ledger.Run, selects func(point string) bool, now time.Time) string {
	if !p.wants(key, run, selects) {
		return NoSource
	}
	switch pieces := p.pieces(key, run, now); {
	case len(pieces) == 0:
		return TooOld
	case slices.ContainsFunc(pieces, func(one piece) bool { return one.refused }):
		return WrongLog
	case slices.ContainsFunc(pieces, func(one piece) bool { return one.attempts < p.MaxAttempts }):
		return BeingFetched
	}
	return GaveUp
}

// saveLogs replaces the list of devices that keep a log.
func saveLogs(file *store.File, devices []Device) error {
	return file.Transact(func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM logs")
		for i := 0; i < len(devices) && err == nil; i++ {
			s := devices[i].Source
			var points []string
			for _, point := range devices[i].Logged {
				points = append(points, s.Points[point].Name)
			}
			_, err = tx.Exec("INSERT INTO logs VALUES (?, ?, ?, ?)", s.Site, s.Input, s.Device, strings.Join(points, "\n"))
		}
		return err
	})
}

func forgetRefusals(file *store.File) error {
	return file.Transact(func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM attempts WHERE time = ?", refusedTime)
		return err
	})
}

// saveAttempt also forgets the attempts that have left the window.
func (p *Progress) saveAttempt(file *store.File, key ledger.Key, a attempt) error {
	expiry := a.at.Add(-p.Window)
	p.attempts[key] = count(slices.DeleteFunc(p.attempts[key], func(old tries) bool { return old.to.Before(expiry) }), a)
	at := a.at.UnixNano()
	if a.refused {
		at = refusedTime
	}
	return file.Transact(func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM attempts WHERE stop < ?", expiry.UnixNano())
		if err == nil {
			_, err = tx.Exec("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?)", key.Site, key.Input, key.Device, a.from.UnixNano(), a.to.UnixNano(), at)
		}
		return err
	})
}
