package store

import (
	"bytes"
	"cmp"
	"database/sql"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)



func noiseText(n int) string {
	noise := make([]byte, n/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return fmt.Sprintf("%x", noise)
}

// snapshot returns a folder's files as they are, which is what a power cut leaves.
func snapshot(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(dir, path); err == nil && !d.IsDir() && name != datadir.BallastFile && name != "lock" && !strings.HasSuffix(name, "-shm") {
			files[filepath.ToSlash(name)], err = os.ReadFile(path)
		}
		return err
	}))
	return files
}

func (r *rig) restore(files map[string][]byte) {
	for name, content := range files {
		must(r.t, os.MkdirAll(filepath.Dir(filepath.Join(r.dir, name)), 0o700))
		must(r.t, os.WriteFile(filepath.Join(r.dir, name), content, 0o600))
	}
}

type placed struct {
	Series
	Position
}

// everything returns each record's JSON by its position.
func everything(t *testing.T, reader *Reader) map[placed]string {
	t.Helper()
	all := map[placed]string{}
	for series := range catalog.SeriesCount {
		for at := (Position{}); ; {
			first, records, err := reader.Next(series, at)
			must(t, err)
			if len(records) == 0 {
				break
			}
			for i, record := range records {
				all[placed{series, first.Add(i)}] = string(record.AppendJSON(nil))
			}
			at = first.Add(len(records))
		}
	}
	return all
}

// site is a store with something in every file, as a power cut leaves it.
type site struct {
	files   map[string][]byte
	records map[placed]string
	sources []*sdk.Source
	run     *Run
	samples int64
	cursor  Positions
}

const siteSlots = 40

func newSite(t *testing.T) *site {
	r := newRig(t)
	random := rand.New(rand.NewPCG(1, 1))
	s := &site{sources: []*sdk.Source{source("a", time.Second), source("b", time.Second)}}
	r.start(0, s.sources...)
	cursor, err := r.Outputs.Cursor("db", Readings, Events, Blocks)
	must(t, err)
	s.run = r.beginRun("1", sdk.Int16)
	for slot := range siteSlots {
		r.now = at(slot)
		if slot == siteSlots/2 {
			must(t, r.Readings.Rotate())
			r.Blocks.EndSegment()
			s.cursor, _ = r.Ends()
			must(t, cursor.Advance(s.cursor, 1, []DeadLetter{{Position: Position{Segment: 1, Sequence: 0}, Record: reading(s.sources[0], 0, sdk.Good), Reason: "no"}}))
		}
		bad := reading(s.sources[1], slot, []sdk.Quality{sdk.BadTimeout, sdk.BadDeviceFailure}[slot/3%2])
		bad.Problems[0].Reason = noiseText(100 + random.IntN(4)/3*12000) // so that some span pages
		r.add(reading(s.sources[0], slot, sdk.Good), bad)
		if slot%8 == 0 {
			b := noise(random, s.run, 1)[0]
			b.First = s.samples
			b.Data = b.Data[:min(len(b.Data), 2000)]
			s.samples = b.End()
			s.run.Extent = b.End()
			must(t, r.Blocks.Append([]*sdk.Block{b}))
			s.run.End = r.Blocks.End()
			must(t, r.Events.Record([]*Run{s.run}, []*sdk.Event{eventlog.NewEvent(s.run.Run, "flaw", fmt.Sprint(slot), at(slot), nil)}))
		}
	}
	reader := r.Reader()
	defer reader.Close()
	s.records = everything(t, reader)
	reader.Close()
	s.files = snapshot(t, r.dir)
	return s
}

// harms return nil to delete the file.
var harms = map[string]func(*rand.Rand, []byte) []byte{
	"cut":     func(r *rand.Rand, b []byte) []byte { return b[:r.IntN(len(b))] },
	"short":   func(_ *rand.Rand, b []byte) []byte { return b[:len(b)-7] },
	"padded":  func(r *rand.Rand, b []byte) []byte { return append(b, make([]byte, 1+r.IntN(9000))...) },
	"deleted": func(*rand.Rand, []byte) []byte { return nil },
	"zeroed": func(r *rand.Rand, b []byte) []byte {
		from := r.IntN(len(b))
		clear(b[from:min(len(b), from+[]int{4096, len(b)}[r.IntN(2)])])
		return b
	},
	"flipped": func(r *rand.Rand, b []byte) []byte {
		at := r.IntN(len(b))
		for try := 0; b[at] == 0 && try < 100; try++ { // most zeros are free space
			at = r.IntN(len(b))
		}
		b[at] ^= 1 << r.IntN(8)
		return b
	},
}

// ROLLCALL_DAMAGE_ROUNDS asks for so many rounds of every harm to every file.
func TestDamageToAnyFileStopsNothingServesNothingWrongAndIsReported(t *testing.T) {
	s := newSite(t)
	rounds, _ := strconv.Atoi(os.Getenv("ROLLCALL_DAMAGE_ROUNDS"))
	files := append(slices.Sorted(maps.Keys(s.files)), "all")
	kinds := slices.Sorted(maps.Keys(harms))
	for round := range max(1, rounds) {
		for i, file := range files {
			for j, kind := range kinds {
				if rounds == 0 && file != "all" && (i+j)%4 != 0 || rounds > 0 && round > 0 && (kind == "short" || kind == "deleted") {
					continue
				}
				t.Run(fmt.Sprint(strings.ReplaceAll(file, "/", "_"), "-", kind, "-", round), func(t *testing.T) {
					random := rand.New(rand.NewPCG(uint64(round), uint64(100*i+j)))
					damaged := maps.Clone(s.files)
					for _, name := range files {
						if content := damaged[name]; len(content) > 0 && (name == file || file == "all") {
							damaged[name] = harms[kind](random, bytes.Clone(content))
							if damaged[name] == nil {
								delete(damaged, name)
							}
						}
					}
					s.check(t, damaged, file != "all", round%2 == 1)
				})
			}
		}
	}
}

func (s *site) check(t *testing.T, damaged map[string][]byte, oneFile, readFirst bool) {
	r := newRig(t)
	r.restore(damaged)
	if outside, err := OpenReader(r.dir); readFirst && err == nil {
		got := everything(t, outside)
		for at, record := range got {
			if s.records[at] != record {
				t.Fatalf("with no agent, %v holds %.200s", at, record)
			}
		}
		outside.Close()
		if verdict, err := Verify(r.dir); err != nil || oneFile && len(got) < len(s.records) && len(verdict.Damage) == 0 {
			t.Fatalf("%d of %d records, and the verdict is %+v, %v", len(got), len(s.records), verdict, err)
		}
	}
	r.now = at(100)
	var err error
	r.Store, err = Open(r.dir, r.options)
	must(t, err)
	cursor, err := r.Outputs.Cursor("db", Readings, Events, Blocks)
	must(t, err)
	r.begin(s.sources)
	r.add(reading(s.sources[0], 100, sdk.Good))
	reader := r.Reader()
	defer reader.Close()
	everything(t, reader)
	_, err = Verify(r.dir)
	must(t, err)
	r.awaitRepairs()
	r.repairs.start()
	r.awaitRepairs()
	got := everything(t, reader)
	lost := int64(0)
	if verdict, err := Verify(r.dir); err != nil || len(verdict.Damage) > 0 {
		t.Fatalf("after the repair, the verdict is %+v, %v", verdict, err)
	}
	stored := slices.Collect(maps.Values(s.records))
	for at, record := range got {
		if old := !strings.Contains(record, `"outage"`) && !strings.Contains(record, `"reason":"`) || strings.Contains(record, `"reading"`); old &&
			!slices.Contains(stored, record) && !strings.Contains(record, "08:01:40") || oneFile && s.records[at] != "" && s.records[at] != record {
			t.Errorf("%v holds %.200s", at, record)
		}
	}
	if !oneFile {
		return
	}
	for series, at := range cursor.At {
		if at.Compare(s.cursor[series]) > 0 {
			t.Errorf("a cursor has moved on to %v", at)
		}
	}
	for _, l := range r.Losses() {
		lost += l.Records
	}
	for at := range s.records {
		if got[at] == "" {
			lost--
		}
	}
	if lost != 0 {
		t.Errorf("the losses are off by %d: %+v", lost, r.Losses())
	}
	for _, source := range s.sources {
		r.checkSlots(source, siteSlots, sdk.BadDataLost)
	}
	s.checkSamples(t, reader)
}

func (s *site) checkSamples(t *testing.T, reader *Reader) {
	stretches, err := reader.Blocks.Stretches(s.run)
	must(t, err)
	events, err := reader.Events.OfRun(s.run, EventLost)
	must(t, err)
	samples := s.samples
	for _, s := range stretches {
		samples -= s.End - s.First
	}
	for _, e := range events {
		samples -= e.Fields["samples"].Int()
	}
	if samples != 0 {
		t.Errorf("%d samples are unaccounted for: %v", samples, stretches)
	}
}

// checkSlots fails unless each of the first slots has a reading or one outage of this quality, and the ledger says the same.
func (r *rig) checkSlots(s *sdk.Source, slots int, lost sdk.Quality) {
	r.t.Helper()
	reader := r.Reader()
	defer reader.Close()
	queried := make([]sdk.Quality, slots)
	noted := make([]sdk.Quality, slots)
	must(r.t, reader.Readings.Query(Query{From: at(0), To: at(slots), Source: func(other *sdk.Source) bool { return other.Device == s.Device }}, func(record sdk.Record) error {
		from := seconds(startOf(record))
		to := seconds(startOf(record)) + 1
		quality := lost
		if o, ok := record.(*sdk.Outage); !ok {
			quality = record.(*sdk.Reading).Quality()
		} else if to = seconds(o.To); o.Quality != lost {
			r.t.Errorf("%s is %v", short(o), o.Quality)
		}
		for slot := from; slot < min(to, slots); slot++ {
			if queried[slot] != 0 {
				r.t.Errorf("%s doubles slot %d", short(record), slot)
			}
			queried[slot] = quality
		}
		return nil
	}))
	must(r.t, r.Readings.LockLedger(func(l *ledger.Ledger) error {
		runs, err := l.Runs(ledger.KeyOf(s), at(0), at(slots))
		for _, run := range runs {
			for slot := seconds(run.From); slot < min(seconds(run.To), slots); slot++ {
				noted[slot] = run.Quality
			}
		}
		return err
	}))
	if slices.Contains(queried, 0) || !slices.Equal(queried, noted) {
		r.t.Errorf("%s:\n query %d\nledger %d", s.Device, queried, noted)
	}
}

// spoil flips a bit in the first place where a file has these bytes.
func (r *rig) spoil(file string, find []byte) {
	r.t.Helper()
	content, err := os.ReadFile(r.path(file))
	must(r.t, err)
	at := bytes.Index(content, find)
	f, err := os.OpenFile(r.path(file), os.O_WRONLY, 0)
	must(r.t, err)
	_, err = f.WriteAt([]byte{content[at+len(find)/2] ^ 1}, int64(at+len(find)/2))
	must(r.t, cmp.Or(err, f.Close()))
}

func (r *rig) lastBatch() (data []byte) {
	must(r.t, r.segment().DB.QueryRow("SELECT data FROM batches ORDER BY seq_end DESC").Scan(&data))
	return data
}

func TestAFlippedBitInTheLogCostsOneBatchAndNotThoseAfterIt(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	for slot := range 3 {
		record := reading(a, slot, sdk.BadTimeout)
		record.Problems[0].Reason = noiseText(30_000 + 2*slot)[slot*7:]
		r.add(record)
		if slot == 1 {
			r.spoil(r.segment().File()+"-wal", r.lastBatch()[9000:9100])
		}
	}
	after := newRig(t)
	after.restore(snapshot(t, r.dir))
	after.start(5, a)
	if got := after.query(0, 9, ""); len(got) != 4 || got[2] != "a 2 r1 BadTimeout" || len(after.Losses()) != 1 {
		t.Errorf("kept %v, with the losses %+v", got, after.Losses())
	}
}

func TestALostRevisionLeavesTheEarlierOneAndALaterOneOutranksIt(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	r.add(reading(a, 0, sdk.BadTimeout), reading(a, 1, sdk.Good))
	revised := reading(a, 0, sdk.Good)
	revised.Revision = 2
	r.add(revised)
	file := r.segment().File()
	data := r.lastBatch()
	must(t, r.Readings.Rotate())
	r.spoil(file, data)

	outside, err := OpenReader(r.dir)
	must(t, err)
	defer outside.Close()
	n := 0
	if err := outside.Readings.Query(Query{From: at(0), To: at(9), Source: anySource}, func(sdk.Record) error {
		n++
		return nil
	}); err == nil || n != 2 || !strings.Contains(err.Error(), file) {
		t.Errorf("with no agent: %d records and %v", n, err)
	}
	r.now = at(2)
	r.add(reading(a, 2, sdk.Good)) // the agent finds the reader's word
	r.awaitRepairs()
	r.expect("a 0 r1 BadTimeout", "a 1 r1 Good", "a 2 r1 Good")
	r.checkSlots(a, 3, sdk.BadDataLost)
	if losses := r.Losses(); len(losses) != 1 || losses[0].Records != 1 || !datadir.Exists(r.path(losses[0].Kept)) {
		t.Errorf("losses %+v", losses)
	}
	r.add(revised)
	r.expect("a 0 r3 Good", "a 1 r1 Good", "a 2 r1 Good")
}

func TestFilesThatAreDeletedOrOverwrittenUnderTheAgentStopNothing(t *testing.T) {
	for how, harm := range map[string]func(path string) error{
		"deleted":     os.Remove,
		"overwritten": func(path string) error { return os.WriteFile(path, []byte(noiseText(9000)), 0o600) },
	} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t)
			a := source("a", time.Second)
			r.start(0, a)
			cursor, err := r.Outputs.Cursor("db", Readings)
			must(t, err)
			run := r.beginRun("1", sdk.Int16)
			random := rand.New(rand.NewPCG(1, 2))
			for slot := range 8 {
				r.now = at(10 * slot)
				if slot == 4 {
					for name := range snapshot(t, r.dir) {
						must(t, harm(r.path(name)))
					}
				}
				r.add(reading(a, slot, sdk.Good))
				must(t, r.Blocks.Append(noise(random, run, 1)))
				must(t, r.Events.Record([]*Run{run}, []*sdk.Event{eventlog.NewEvent(run.Run, "flaw", fmt.Sprint(slot), r.now, nil)}))
				ends, _ := r.Ends()
				must(t, cursor.Advance(ends, 1, nil))
				r.awaitRepairs()
				if slot == 5 {
					_, err = Verify(r.dir)
					must(t, err)
				}
			}
			r.checkSlots(a, 8, sdk.BadDataLost)
			must(t, r.Close())
			if verdict, err := Verify(r.dir); err != nil || len(verdict.Damage) > 0 || r.query(7, 8, "")[0] != "a 7 r1 Good" || len(r.Losses()) == 0 {
				t.Errorf("verdict %+v, %v; losses %+v", verdict, err, r.Losses())
			}
		})
	}
}

func TestAMissingRunOfTheLedgerIsNoticedAndRebuilt(t *testing.T) {
	r := newRig(t)
	a := source("a", time.Second)
	r.start(0, a)
	r.add(reading(a, 0, sdk.Good), reading(a, 1, sdk.BadTimeout), reading(a, 2, sdk.Good), reading(a, 3, sdk.BadTimeout))
	must(t, r.Readings.SaveLedger())
	err := r.folder.File(ledger.Schema.File).Do(func(db *sql.DB) error {
		_, err := db.Exec("DELETE FROM runs WHERE start = ?", at(1).UnixNano())
		return err
	})
	must(t, err)
	r.checkSlots(a, 4, sdk.BadDataLost)
}
