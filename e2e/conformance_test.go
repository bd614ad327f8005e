package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk/conformance"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// conformers has the settings and servers that each of our plugins needs. The test adds the program.
var conformers = map[string]func(t *testing.T) conformance.Plugin{
	"input-modbus": func(t *testing.T) conformance.Plugin {
		p, err := plant.Start(plant.Config{Transmitters: 1})
		must(t, err)
		t.Cleanup(func() { p.Close() })
		d := p.Devices()[0]
		log := d.KeepLog(plant.LogConfig{
			Method:   "ring",
			Points:   []string{"temperature"},
			Interval: time.Minute,
			Capacity: 96,
		})
		return conformance.Plugin{
			Settings: fmt.Sprintf("address = %q\n%s\n%s", d.Address, plant.Transmitter.PointsTOML("temperature",
				"humidity"), strings.ReplaceAll(log.TOML(), "inputs.modbus.", "")),
			Peer:    d.Address,
			Invalid: []string{`points = [{ name = "a", register = "40001", type = "int16" }]`},
		}
	},
	"input-rope": func(t *testing.T) conformance.Plugin {
		address, err := testserver.FreeUDP()
		must(t, err)
		sensor, err := plant.StartRope(plant.RopeConfig{
			To:      address,
			Rate:    5000,
			Samples: 1000,
			Runs:    -1,
			Pause:   10 * time.Millisecond,
			Rope:    ropemodel.Random(3, ropePlan),
		})
		must(t, err)
		t.Cleanup(sensor.Close)
		return conformance.Plugin{
			Settings: fmt.Sprintf("listen = %q\nspacing_mm = 0.25", address),
			Invalid:  []string{"spacing_mm = 0"},
		}
	},
	"processor-range": func(*testing.T) conformance.Plugin {
		return conformance.Plugin{Settings: "min = 0\nmax = 50", Invalid: []string{"min = 60"}}
	},
	"processor-rate": func(*testing.T) conformance.Plugin {
		return conformance.Plugin{Settings: "max_change = 5\nper = '1s'", Invalid: []string{"max_change = -1"}}
	},
	"processor-flaws": func(*testing.T) conformance.Plugin {
		return conformance.Plugin{Invalid: []string{"channels = ['none']"}}
	},
	"output-file": func(t *testing.T) conformance.Plugin {
		path := filepath.Join(t.TempDir(), "out.jsonl")
		must(t, os.WriteFile(path, nil, 0o600))
		return conformance.Plugin{Settings: fmt.Sprintf("path = %q", path), Invalid: []string{"keep = 3"},
			Stored: func() (string, error) {
				text, err := os.ReadFile(path)
				return string(text), err
			}}
	},
	"output-influxdb": func(t *testing.T) conformance.Plugin {
		db := testserver.Influx(t)
		return conformance.Plugin{
			Settings: fmt.Sprintf("url = %q\ndatabase = 'plant'", db.URL), Peer: hostOf(t, db.URL),
			Invalid: []string{"url = 'no scheme'"},
			Stored: func() (string, error) {
				rows, err := db.Influxd.Query("plant", "SELECT * FROM /.*/")
				return fmt.Sprint(rows), err
			},
		}
	},
	"output-mongodb": func(t *testing.T) conformance.Plugin {
		db := testserver.Mongo(t)
		return conformance.Plugin{
			Settings: fmt.Sprintf("uri = %q\ndatabase = 'plant'", db.URI), Peer: hostOf(t, db.URI),
			Invalid: []string{"database = 'a.b'"},
			Stored:  func() (string, error) { return dumpMongo(t, db) },
		}
	},
	"output-mqtt": func(t *testing.T) conformance.Plugin {
		broker := testserver.Mosquitto(t).Address
		// A broker keeps no records, so there is nothing to list.
		return conformance.Plugin{
			Settings: fmt.Sprintf("url = 'mqtt://%s'\nstatus_topic = 'status'", broker),
			Peer:     broker,
			Invalid:  []string{"topic = '#'"},
		}
	},
	"output-webhook": func(t *testing.T) conformance.Plugin {
		var posts atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
		t.Cleanup(server.Close)
		return conformance.Plugin{
			Settings: fmt.Sprintf("url = %q", server.URL), Peer: hostOf(t, server.URL),
			Invalid: []string{"url = 'no scheme'"},
			Stored:  func() (string, error) { return fmt.Sprint(posts.Load(), " posts"), nil },
		}
	},
	"output-email": func(t *testing.T) conformance.Plugin {
		server := testserver.StartSMTP(t, "none")
		return conformance.Plugin{
			Settings: fmt.Sprintf("server = %q\nsecurity = 'none'\nfrom = 'rollcall@example.com'\nto = ['ops@example.com']", server.Address),
			Peer:     server.Address,
			Invalid:  []string{"to = ['no address']"},
			Stored:   func() (string, error) { return fmt.Sprint(len(server.Mails()), " mails"), nil },
		}
	},
	"input-exec": func(*testing.T) conformance.Plugin {
		return conformance.Plugin{
			Settings: "command = 'echo m v=1'\npoints = [{ name = 'v' }]",
			Silent:   "command = 'sleep 600'",
			Invalid:  []string{`command = "'"`},
		}
	},
	"output-postgres": func(t *testing.T) conformance.Plugin {
		db := testserver.Postgres(t)
		return conformance.Plugin{
			Settings: fmt.Sprintf("url = %q", db.URL), Peer: hostOf(t, db.URL), Invalid: []string{"url = 'no scheme'"},
			Stored: func() (string, error) { return dumpPostgres(db), nil },
		}
	},
}

// dumpMongo returns every document that the output can have written, as text.
func dumpMongo(t *testing.T, db *testserver.MongoServer) (string, error) {
	var dump strings.Builder
	for _, name := range []string{"readings", "anomalies", "outages", "events", "blocks"} {
		cursor, err := db.Client().Database("plant").Collection(name).Find(t.Context(), bson.D{})
		if err != nil {
			return "", err
		}
		var documents []bson.D
		if err := cursor.All(t.Context(), &documents); err != nil {
			return "", err
		}
		fmt.Fprint(&dump, documents)
	}
	return dump.String(), nil
}

// dumpPostgres returns every row that the output has written, as text.
func dumpPostgres(db *testserver.PostgresServer) string {
	var dump strings.Builder
	for _, table := range db.Query("SELECT tablename FROM pg_tables WHERE schemaname = 'rollcall' ORDER BY 1") {
		for _, row := range db.Query(fmt.Sprintf("SELECT r::text FROM rollcall.%s r ORDER BY 1", table["tablename"])) {
			fmt.Fprintln(&dump, row)
		}
	}
	return dump.String()
}

func hostOf(t *testing.T, address string) string {
	u, err := url.Parse(address)
	must(t, err)
	return u.Host
}

func TestOurPluginsConform(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	programs, err := filepath.Glob(filepath.Join(bin, "rollcall-*-*"))
	if err != nil || len(programs) < len(conformers) {
		t.Fatal("there are more entries than plugins", programs, err)
	}

	// The checks mostly wait, so more of them run at once than t.Parallel would allow.
	var running sync.WaitGroup
	semaphore := make(chan struct{}, 5)
	for _, program := range programs {
		name := strings.TrimPrefix(filepath.Base(program), "rollcall-")
		semaphore <- struct{}{}
		running.Go(func() {
			defer func() { <-semaphore }()
			t.Run(name, func(t *testing.T) {
				if conformers[name] == nil {
					t.Fatal("the plugin has no entry in conformers")
				}
				p := conformers[name](t)
				p.Program = program
				conformance.Test(t, p)
			})
		})
	}

	running.Wait()
}
