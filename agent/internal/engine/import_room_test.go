package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
)

// randomTable has a row for each quarter hour from the start of a year, with values that pack badly.
func randomTable(year, rows int) tableimport.Request {
	var table strings.Builder
	table.WriteString("time,device,v\n")
	random := rand.New(rand.NewPCG(1, 2))
	first := time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)
	for row := range rows {
		slot := first.Add(time.Duration(row) * 15 * time.Minute)
		fmt.Fprintf(&table, "%s,d0,%d\n", slot.Format(time.RFC3339), random.Int64N(1e14))
	}
	return tableimport.Request{Input: "env", Name: "t.csv", Data: strings.NewReader(table.String())}
}

func TestAnImportStopsShortOfMaxDiskAndASecondRunCompletesIt(t *testing.T) {
	const rows = 90_000
	table := randomTable(2020, rows)
	w := newWorld(t, t.TempDir(), 15*time.Minute, 0)
	importWith := func(maxDisk int64) (result tableimport.Result, err error) {
		e := w.engine()
		e.Pipeline.Config.Agent.MaxDisk = maxDisk
		w.runOfflineWith(e, func(s *testAgent) {
			result, err = service.Import(t.Context(), s.Service, table, nil)
		})
		return result, err
	}

	_, err := importWith(2 << 20)
	stored := len(w.records())
	want := fmt.Sprintf("stopped after %d readings", stored)
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "raise max_disk") {
		t.Fatalf("with too small a store that has taken %d readings, the error is %v", stored, err)
	}
	result, err := importWith(1 << 30)
	must(t, err)
	if stored == 0 || result.Kept != stored || result.Added != rows-stored || len(result.Refused) > 0 {
		t.Errorf("after %d rows, the second run gives %+v", stored, result.Tally)
	}
	if all := len(w.records()); all != rows {
		t.Errorf("the store has %d readings, want %d", all, rows)
	}
}

func TestAFullStoreCountsOnlyWhatAnImportItselfStores(t *testing.T) {
	const rows = 12_000 // They take two pieces, and less than a segment.
	w := newWorld(t, t.TempDir(), 15*time.Minute, 0)
	e := w.engine()
	e.Pipeline.Config.Agent.MaxDisk = 20 << 20
	w.runOfflineWith(e, func(s *testAgent) {
		// This leaves less room than the three segments that a large import must leave.
		must(t, os.WriteFile(filepath.Join(w.dir, "other"), make([]byte, 15<<20), 0o600))
		others := sync.OnceFunc(func() {
			_, err := service.Import(t.Context(), s.Service, randomTable(2020, rows), nil)
			must(t, err)
		})
		// The other readings come while the table is being read, as polls do.
		result, err := service.Import(t.Context(), s.Service, randomTable(2021, rows), func(api.Update) { others() })
		if err != nil || result.Added != rows {
			t.Errorf("it adds %d values, with the error %v", result.Added, err)
		}
		if err := s.agent.Store.ImportRoom.Check(2*rows, 1); err == nil {
			t.Error("the store is not full")
		}
	})
	if all := len(w.records()); all != 2*rows {
		t.Errorf("the store has %d readings, want %d", all, 2*rows)
	}
}
