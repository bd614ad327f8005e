package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestTheDatabasesFollowAStoreThatIsRestored(t *testing.T) {
	postgres := testserver.Postgres(t)
	mongo := testserver.Mongo(t)
	s := newSite(t, fmt.Sprintf(`[agent]
data_dir = "data"

[[inputs.exec]]
name = "meters"
interval = "1h"
devices = [{ name = "m1", command = "true" }]
points = [{ name = "energy" }, { name = "power" }]

[[outputs.postgres]]
url = %q
timeout = "1m"

[[outputs.mongodb]]
uri = %q
database = "plant"
timeout = "1m"
`, postgres.URL, mongo.URI))

	// The power never changes, so each correction keeps the times of the first reading.
	correct := func(energy float64) {
		t.Helper()
		must(t, s.Write("table.csv", fmt.Sprintf("time,device,energy,power\n2026-01-05 08:00,m1,%v,5\n", energy)))
		s.expect(0, "import", "table.csv", "--input", "meters", "--on-conflict", "keep_last")
	}

	restore := func() {
		t.Helper()
		data := filepath.Join(s.Dir, "data")
		must(t, os.RemoveAll(data))
		must(t, os.CopyFS(data, os.DirFS(filepath.Join(s.Dir, "copy"))))
	}

	expect := func(when string, energy float64) {
		t.Helper()
		rows := postgres.Query("SELECT value FROM rollcall.readings WHERE point = 'energy'")
		if len(rows) != 1 || rows[0]["value"] != energy {
			t.Errorf("%s, PostgreSQL has %v, want %v", when, rows, energy)
		}
		var document struct{ Values map[string]float64 }
		must(t, mongo.Client().Database("plant").Collection("readings").FindOne(t.Context(), bson.M{}).Decode(&document))
		if document.Values["energy"] != energy {
			t.Errorf("%s, MongoDB has %v, want %v", when, document.Values, energy)
		}
	}

	correct(10)
	s.expect(0, "backup", "copy")
	correct(20)
	expect("before any restore", 20)

	restore()
	correct(30)
	expect("after revision 2 is used again", 30)
	correct(40)

	restore()
	correct(50)
	expect("after revision 2 meets revision 3", 50)

	restore()
	s.expect(0, "replay", "--output", "postgres")
	s.expect(0, "replay", "--output", "mongodb")
	expect("after a replay of revision 1", 10)
}
