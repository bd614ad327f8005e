package store

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/seglog"
	"github.com/rollcall-agent/rollcall/internal/testing/dataset"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const importCommit = 5000

// publicSeries is the readings of a file of public data, in the order of their slots.
type publicSeries struct {
	sources  []*sdk.Source
	readings []*sdk.Reading
	polled   bool
}

func (p *publicSeries) add(t *testing.T, device int, slot time.Time, cells ...string) {
	for device >= len(p.sources) {
		p.sources = append(p.sources, wideSource(fmt.Sprint("d", len(p.sources)), len(cells)))
	}
	reading := &sdk.Reading{Source: p.sources[device], Slot: slot, Revision: 1}
	for _, cell := range cells {
		value, err := strconv.ParseFloat(cell, 64)
		must(t, err)
		reading.Values = append(reading.Values, sdk.FloatValue(value))
	}
	p.readings = append(p.readings, reading)
}

func readPublicSeries(t *testing.T, file string) *publicSeries {
	rows, err := csv.NewReader(strings.NewReader(dataset.Text(t, file))).ReadAll()
	must(t, err)
	number := func(cell string) int {
		n, err := strconv.Atoi(cell)
		must(t, err)
		return n
	}
	p := &publicSeries{}
	for i, row := range rows {
		switch {
		case strings.HasPrefix(file, "ha_"):
			p.add(t, 0, at(number(row[0])-number(rows[0][0])), row[1])
		case i == 0: // the header
		case strings.HasPrefix(file, "nab_"):
			p.add(t, 0, at(300*i), row[1])
		default:
			p.add(t, number(row[1])-1, at(5*number(row[0])), row[3], row[4])
		}
	}
	slices.SortStableFunc(p.readings, func(a, b *sdk.Reading) int { return a.Slot.Compare(b.Slot) })
	return p
}

// store returns a store with the readings in its first segment, which is compacted. perCommit is how many go into one
// commit. Without values, each has the value 0, which leaves what the times take.
func (p *publicSeries) store(t *testing.T, perCommit int, withValues bool) (r *rig, plainBytes int64) {
	r = newRig(t)
	r.now = p.readings[len(p.readings)-1].Slot.Add(time.Hour)
	r.start(seconds(r.now), p.sources...)
	_, err := r.segment().DB.Exec("PRAGMA synchronous = OFF")
	must(t, err)
	random := rand.New(rand.NewPCG(1, 1))
	for commit := range slices.Chunk(p.readings, perCommit) {
		var f frame.Frame
		for _, reading := range commit {
			row := f.AddReading(reading)
			row.CollectedAt = r.now.UnixNano()
			if p.polled { // The device answers within 16 ms.
				row.CollectedAt = row.Slot + random.Int64N(16)*int64(time.Millisecond)
			}
			if !withValues {
				clear(f.Values.Bits[row.Start:row.End])
			}
		}
		must(t, r.Readings.AppendFrame(&f))
	}
	must(t, r.Readings.Rotate())
	plainBytes = r.segments(Readings)[0].Bytes
	compact(r)
	return r, plainBytes
}

func chunkBytes(r *rig) (bytes int64) {
	segment, err := seglog.OpenSegment(r.folder.Dir, firstSegment)
	must(r.t, err)
	defer segment.Close()
	must(r.t, segment.DB.QueryRow("SELECT sum(length(data)) FROM chunks").Scan(&bytes))
	return bytes
}

// Each poll takes a commit, so this polls only the end of each file, unless ROLLCALL_POLL_WHOLE_FILES is set.
func TestPublicSeriesTakeLittleSpace(t *testing.T) {
	limits := map[string]float64{
		"suthaharan_singlehop.csv":      0.6,
		"ha_energy_counter_tariff1.csv": 0.6,
		"nab_machine_temperature.csv":   4.5, // It has ten digits, most of which are noise.
	}
	for file, limit := range limits {
		for _, polled := range []bool{false, true} {
			t.Run(fmt.Sprint(file, " polled=", polled), func(t *testing.T) {
				t.Parallel()
				p := readPublicSeries(t, file)
				p.polled = polled
				perCommit := importCommit
				if polled {
					perCommit = len(p.sources)
				}
				if polled && os.Getenv("ROLLCALL_POLL_WHOLE_FILES") == "" {
					p.readings = p.readings[len(p.readings)-1000*perCommit:]
				}
				p.check(t, perCommit, limit)
			})
		}
	}
}

func (p *publicSeries) check(t *testing.T, perCommit int, limit float64) {
	r, plainBytes := p.store(t, perCommit, true)
	times, _ := p.store(t, perCommit, false)
	perValue := func(bytes int64) float64 { return float64(bytes) / float64(len(p.readings)*len(p.readings[0].Values)) }
	values := perValue(chunkBytes(r) - chunkBytes(times))
	t.Logf("bytes a value: %.3f for values, %.3f for times and positions, %.3f for the whole file, which took %.3f",
		values, perValue(chunkBytes(times)), perValue(r.segments(Readings)[0].Bytes), perValue(plainBytes))
	if values > limit {
		t.Errorf("the values take %.3f bytes each", values)
	}

	reader := r.Reader()
	defer reader.Close()
	want := p.readings
	must(t, eachRecord(reader, Position{}, func(record sdk.Record) error {
		got := record.(*sdk.Reading)
		if !got.Slot.Equal(want[0].Slot) || !slices.Equal(got.Values, want[0].Values) {
			t.Fatalf("%v, want %v", got, want[0])
		}
		want = want[1:]
		return nil
	}))
	if len(want) > 0 {
		t.Errorf("%d readings are missing", len(want))
	}
}
