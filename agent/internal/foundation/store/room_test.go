package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// bulkyPoints makes the store expect as many bytes of a reading as a bulky one takes.
const bulkyPoints = 1000

// importUntilStopped stores bulky readings, and returns how many it took until the store objected.
func importUntilStopped(r *rig, s *sdk.Source) (int, error) {
	const limit = 500
	for count := 1; count < limit; count++ {
		r.now = r.now.Add(10 * time.Second)
		r.add(bulkyReading(s, count-1))
		if err := r.ImportRoom.Check(int64(count), bulkyPoints); err != nil {
			return count, err
		}
	}
	return limit, nil
}

func TestAnImportIsStoppedBeforeAnyReadingIsRemoved(t *testing.T) {
	limits := map[string]func(*rig){
		"raise max_disk":  func(r *rig) { r.options.Limits.MaxDisk = 2 << 20 },
		"free some space": func(r *rig) { r.fakeSmallDisk() },
	}
	for advice, limit := range limits {
		r := newRig(t)
		limit(r)
		r.start(0)
		count, err := importUntilStopped(r, textSource())
		if err == nil || !strings.HasSuffix(err.Error(), advice) {
			t.Fatalf("after %d readings, the error is %v; want %q", count, err, advice)
		}
		must(t, r.Close())
		r.start(10 * count)
		if kept := len(r.query(0, 1e6, "")); kept != count || count < 10 {
			t.Errorf("%s: %d of %d readings are kept", advice, kept, count)
		}
	}
}

func TestAFullStoreTakesASmallImportAndTellsOfItsRemoval(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0)
	r.collectBulky(a, 0, 100, func() {})
	if r.segments(Readings)[0].ID == 1 {
		t.Fatal("the store is not full")
	}

	ends, _ := r.Ends()
	r.add(bulkyReading(a, 100))
	must(t, r.ImportRoom.Check(1, bulkyPoints))
	must(t, r.ImportRoom.CheckKept(ends[Readings]))

	r.collectBulky(a, 101, 200, func() {})
	if err := r.ImportRoom.CheckKept(ends[Readings]); !errors.Is(err, errImportRemoved) {
		t.Errorf("with the imported reading gone, the error is %v", err)
	}
}
