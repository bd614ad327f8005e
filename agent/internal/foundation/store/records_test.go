package store

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

var epoch = time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func seconds(t time.Time) int { return int(t.Sub(epoch) / time.Second) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func source(name string, interval time.Duration) *sdk.Source {
	return &sdk.Source{
		Site:     "s",
		Input:    "env",
		Device:   name,
		Interval: interval,
		Tags:     map[string]string{"room": "A"},
		Points:   []sdk.Point{{Name: "v", Type: sdk.Float, Unit: "°C"}},
	}
}

// reading has its slot's number as its value.
func reading(s *sdk.Source, slot int, q sdk.Quality) *sdk.Reading {
	r := &sdk.Reading{Source: s, Slot: at(slot), CollectedAt: at(slot), Revision: 1, Values: make([]sdk.Value, 1)}
	if q == sdk.Good {
		r.SetFloat(0, float64(slot))
	} else {
		r.Problems = []sdk.Problem{{Point: sdk.AllPoints, Quality: q, Reason: "why"}}
	}
	return r
}

func anySource(*sdk.Source) bool { return true }

// startOf returns the first slot of a reading or an outage.
func startOf(record sdk.Record) time.Time {
	if outage, ok := record.(*sdk.Outage); ok {
		return outage.From
	}
	return record.(*sdk.Reading).Slot
}

// bulkyReading takes about 20 KB on disk. Its source must be a textSource.
func bulkyReading(s *sdk.Source, slot int) *sdk.Reading {
	r := reading(s, slot, sdk.Good)
	r.SetString(0, noiseText(40_000))
	return r
}

func textSource() *sdk.Source {
	a := source("a", time.Second)
	a.Points[0].Type = sdk.String
	return a
}

func noiseText(n int) string {
	noise := make([]byte, n/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return fmt.Sprintf("%x", noise)
}

// noisyBlocks returns blocks of any length with any words, and holes between some.
func noisyBlocks(random *rand.Rand, run *Run, n int) (blocks []*sdk.Block) {
	for range n {
		run.Extent += int64(random.IntN(5) / 4 * random.IntN(9000))
		b := &sdk.Block{Run: run.Run, First: run.Extent, Time: epoch, Status: uint32(random.IntN(2))}
		for range 2 * (1 + random.IntN(sdk.MaxBlockSamples)) {
			// Mostly small, so that each bucket's extremes are single samples.
			b.Data = binary.LittleEndian.AppendUint16(b.Data, uint16(random.IntN(16+random.IntN(200)/199*65520)))
		}
		blocks = append(blocks, b)
		run.Extent = b.End()
	}
	return blocks
}

// slotsOf returns the seconds from a record's first slot up to the end of its last.
func slotsOf(record sdk.Record) (from, to int) {
	from = seconds(startOf(record))
	if outage, ok := record.(*sdk.Outage); ok {
		return from, seconds(outage.To)
	}
	return from, from + 1
}

// describe returns a reading or an outage in a few words.
func describe(record sdk.Record) string {
	if o, ok := record.(*sdk.Outage); ok {
		return fmt.Sprintf("%s out %d-%d/%v", o.Source.Device, seconds(o.From), seconds(o.To), o.Source.Interval)
	}
	r := record.(*sdk.Reading)
	return fmt.Sprintf("%s %d r%d %v", r.Source.Device, seconds(r.Slot), r.Revision, r.Quality())
}
