package store

import (
	"bytes"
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

// snapshot returns a folder's files as they are, which is what a power cut leaves.
func snapshot(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if name == datadir.BallastFile || name == datadir.LockFile || strings.HasSuffix(name, "-shm") {
			return nil
		}
		files[name], err = os.ReadFile(filepath.Join(dir, name))
		return err
	})
	must(t, err)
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

// allRecords returns each record's JSON by its position.
func allRecords(t *testing.T, reader *Reader) map[placed]string {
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
			letter := DeadLetter{Position: Position{Segment: 1}, Record: reading(s.sources[0], 0, sdk.Good), Reason: "no"}
			must(t, cursor.Advance(s.cursor, 1, []DeadLetter{letter}))
		}
		bad := reading(s.sources[1], slot, []sdk.Quality{sdk.BadTimeout, sdk.BadDeviceFailure}[slot/3%2])
		bad.Problems[0].Reason = noiseText(100 + random.IntN(4)/3*12000) // so that some span pages
		r.add(reading(s.sources[0], slot, sdk.Good), bad)
		if slot%8 == 0 {
			b := noisyBlocks(random, s.run, 1)[0]
			b.First = s.samples
			b.Data = b.Data[:min(len(b.Data), 2000)]
			s.samples = b.End()
			s.run.Extent = b.End()
			must(t, r.Blocks.Append([]*sdk.Block{b}))
			s.run.End = r.Blocks.End()
			flaw := eventlog.NewEvent(s.run.Run, "flaw", fmt.Sprint(slot), at(slot), nil)
			must(t, r.Events.Record([]*Run{s.run}, []*sdk.Event{flaw}))
		}
	}
	reader := r.Reader()
	defer reader.Close()
	s.records = allRecords(t, reader)
	reader.Close()
	s.files = snapshot(t, r.dir)
	return s
}

// harms are the ways to damage a file. Each returns the new content, or nil to delete the file.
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

// allFiles stands for damage to every file at once.
const allFiles = "all"

// isTried thins out the cases. A usual run tries a quarter of the harms to single files,
// and the later rounds of a long run leave out the harms that are the same each time.
func isTried(rounds, round int, file, harm string, index int) bool {
	if rounds == 0 {
		return file == allFiles || index%4 == 0
	}
	return round == 0 || harm != "short" && harm != "deleted"
}

// damaged returns the site's files after a harm to one of them, or to all.
func (s *site) damaged(file, harm string, random *rand.Rand) map[string][]byte {
	files := maps.Clone(s.files)
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		content := files[name]
		if len(content) == 0 || name != file && file != allFiles {
			continue
		}
		files[name] = harms[harm](random, bytes.Clone(content))
		if files[name] == nil {
			delete(files, name)
		}
	}
	return files
}

// ROLLCALL_DAMAGE_ROUNDS sets a number of rounds in which every harm is done to every file.
func TestDamageToAnyFileStopsNothingServesNothingWrongAndIsReported(t *testing.T) {
	s := newSite(t)
	rounds, _ := strconv.Atoi(os.Getenv("ROLLCALL_DAMAGE_ROUNDS"))
	files := append(slices.Sorted(maps.Keys(s.files)), allFiles)
	for round := range max(1, rounds) {
		for i, file := range files {
			for j, harm := range slices.Sorted(maps.Keys(harms)) {
				if !isTried(rounds, round, file, harm, i+j) {
					continue
				}
				t.Run(fmt.Sprint(strings.ReplaceAll(file, "/", "_"), "-", harm, "-", round), func(t *testing.T) {
					r := newRig(t)
					r.restore(s.damaged(file, harm, rand.New(rand.NewPCG(uint64(round), uint64(100*i+j)))))
					if round%2 == 1 {
						s.checkWithoutAgent(t, r.dir, file != allFiles)
					}
					s.checkRepair(t, r, file != allFiles)
				})
			}
		}
	}
}

// checkWithoutAgent fails if a command gets a wrong record, or if damage to one file costs records and Verify misses it.
func (s *site) checkWithoutAgent(t *testing.T, dir string, oneFile bool) {
	outside, err := OpenReader(dir)
	if err != nil {
		return
	}
	got := allRecords(t, outside)
	outside.Close()
	for place, record := range got {
		if s.records[place] != record {
			t.Fatalf("with no agent, %v holds %.200s", place, record)
		}
	}
	verdict, err := Verify(dir)
	unnoticed := oneFile && len(got) < len(s.records) && len(verdict.Damage) == 0
	if err != nil || unnoticed {
		t.Fatalf("%d of %d records, and the verdict is %+v, %v", len(got), len(s.records), verdict, err)
	}
}

// checkRepair starts an agent on the damaged store, lets it repair everything, and checks what it then has.
func (s *site) checkRepair(t *testing.T, r *rig, oneFile bool) {
	r.open(100)
	db := r.output("db", Readings, Events, Blocks)
	r.begin(s.sources)
	r.add(reading(s.sources[0], 100, sdk.Good))

	// Reading and verifying find the damage that the start did not look for.
	reader := r.Reader()
	defer reader.Close()
	allRecords(t, reader)
	_, err := Verify(r.dir)
	must(t, err)
	r.awaitRepairs()
	r.repairs.start()
	r.awaitRepairs()

	got := allRecords(t, reader)
	if verdict, err := Verify(r.dir); err != nil || len(verdict.Damage) > 0 {
		t.Fatalf("after the repair, the verdict is %+v, %v", verdict, err)
	}
	s.checkNothingIsInvented(t, got, oneFile)
	if !oneFile {
		return
	}

	for series, position := range db.At {
		if s.cursor[series].Before(position) {
			t.Errorf("a cursor has moved on to %v", position)
		}
	}
	s.checkLossCount(t, got, r.Losses())
	for _, source := range s.sources {
		r.checkSlots(source, siteSlots, sdk.BadDataLost)
	}
	s.checkSamples(t, reader)
}

// checkNothingIsInvented allows no new records but the reports of losses, and the reading that checkRepair adds.
// After damage to one file, no position may have another record than it had.
func (s *site) checkNothingIsInvented(t *testing.T, got map[placed]string, oneFile bool) {
	stored := slices.Collect(maps.Values(s.records))
	for place, record := range got {
		hasReason := strings.Contains(record, `"outage"`) || strings.Contains(record, `"reason":"`)
		reportsLoss := hasReason && !strings.Contains(record, `"reading"`)
		isAdded := strings.Contains(record, "08:01:40")
		invented := !reportsLoss && !isAdded && !slices.Contains(stored, record)
		replaced := oneFile && s.records[place] != "" && s.records[place] != record
		if invented || replaced {
			t.Errorf("%v holds %.200s", place, record)
		}
	}
}

func (s *site) checkLossCount(t *testing.T, got map[placed]string, losses []Loss) {
	var reported int64
	for _, loss := range losses {
		reported += loss.Records
	}
	var missing int64
	for place := range s.records {
		if got[place] == "" {
			missing++
		}
	}
	if reported != missing {
		t.Errorf("%d records are missing, and the losses are %+v", missing, losses)
	}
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

// flipBit flips a bit in the first place where a file has these bytes.
func (r *rig) flipBit(file string, find []byte) {
	r.t.Helper()
	content, err := os.ReadFile(r.path(file))
	must(r.t, err)
	offset := bytes.Index(content, find) + len(find)/2
	f, err := os.OpenFile(r.path(file), os.O_WRONLY, 0)
	must(r.t, err)
	_, err = f.WriteAt([]byte{content[offset] ^ 1}, int64(offset))
	must(r.t, err)
	must(r.t, f.Close())
}

func lastBatch(r *rig) (data []byte) {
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
			r.flipBit(r.segment().File()+"-wal", lastBatch(r)[9000:9100])
		}
	}
	after := newRig(t)
	after.restore(snapshot(t, r.dir))
	after.start(5, a)
	got := after.query(0, 9, "")
	if len(got) != 4 || got[2] != "a 2 r1 BadTimeout" || len(after.Losses()) != 1 {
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
	data := lastBatch(r)
	must(t, r.Readings.Rotate())
	r.flipBit(file, data)

	outside, err := OpenReader(r.dir)
	must(t, err)
	defer outside.Close()
	count := 0
	err = outside.Readings.Query(Query{From: at(0), To: at(9), Source: anySource}, func(sdk.Record) error {
		count++
		return nil
	})
	if err == nil || count != 2 || !strings.Contains(err.Error(), file) {
		t.Errorf("with no agent: %d records and %v", count, err)
	}
	r.now = at(2)
	r.add(reading(a, 2, sdk.Good)) // The agent now finds the reader's note of the damage.
	r.awaitRepairs()
	r.expect("a 0 r1 BadTimeout", "a 1 r1 Good", "a 2 r1 Good")
	r.checkSlots(a, 3, sdk.BadDataLost)
	losses := r.Losses()
	if len(losses) != 1 || losses[0].Records != 1 || !datadir.Exists(r.path(losses[0].Kept)) {
		t.Errorf("losses %+v", losses)
	}
	r.add(revised)
	r.expect("a 0 r3 Good", "a 1 r1 Good", "a 2 r1 Good")
}

func TestFilesThatAreDeletedOrOverwrittenUnderTheAgentStopNothing(t *testing.T) {
	cases := map[string]func(path string) error{
		"deleted":     os.Remove,
		"overwritten": func(path string) error { return os.WriteFile(path, []byte(noiseText(9000)), 0o600) },
	}
	for how, harm := range cases {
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
				must(t, r.Blocks.Append(noisyBlocks(random, run, 1)))
				flaw := eventlog.NewEvent(run.Run, "flaw", fmt.Sprint(slot), r.now, nil)
				must(t, r.Events.Record([]*Run{run}, []*sdk.Event{flaw}))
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
			verdict, err := Verify(r.dir)
			if err != nil || len(verdict.Damage) > 0 || r.query(7, 8, "")[0] != "a 7 r1 Good" || len(r.Losses()) == 0 {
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
		_, err := db.Exec("DELETE FROM tails")
		return err
	})
	must(t, err)
	r.checkSlots(a, 4, sdk.BadDataLost)
}
