package engine

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/api"
	"github.com/rollcall-agent/rollcall/agent/internal/importer"
)

func TestRowsAtTheirOwnTimeAreStoredOnceAndNeverAmongPolledSlots(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var table strings.Builder
		table.WriteString("time,device,v\n")
		for _, hour := range []time.Duration{-4, -3, -2, 1} {
			fmt.Fprintf(&table, "%s,d0,%d\n", start.Add(hour*time.Hour+20*time.Minute).Format(time.RFC3339), hour)
		}
		newWorld(t, dir, time.Hour, 0).run(false, func(s *service) {
			time.Sleep(150 * time.Minute)
			for _, c := range []struct {
				tolerance            time.Duration
				added, kept, refused int
			}{{0, 3, 0, 1}, {0, 0, 3, 1}, {20 * time.Minute, 0, 4, 0}} {
				q := api.ImportRequest{Input: "env", Name: "t.csv", Data: []byte(table.String()), Options: importer.Options{Tolerance: c.tolerance}}
				result, err := s.Import(t.Context(), q, nil)
				if err != nil || result.Added != c.added || result.Kept != c.kept || len(result.RefusedRows) != c.refused || len(result.Refused) != 0 {
					t.Errorf("got %+v, %v; want %+v", result, err, c)
				}
			}
		})
	})
}
