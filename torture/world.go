//go:build linux

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// The plant's devices, in order: those that no reload touches, those that keep a log, and those that come and go.
const steadyDevices, loggedDevices, changingDevices = 8, 4, 12

// world is all that surrounds the agent.
type world struct {
	site                     rig.Site
	plant                    *plant.Plant
	steady, logged, changing []*plant.Device
	history                  string // the table that describes the logs
	rope                     *plant.RopeSensor
	ropeTo                   string
	influx                   *testserver.Influxd
	mongo                    *testserver.Mongod
	databases                []*database
	closers                  []func()
}

// database is a server, and the way to it.
type database struct {
	name   string
	server interface {
		Start() error
		Stop()
	}
	proxy *proxy
	down  sync.Mutex
}

// open leaves what it has started for close, even if it fails.
func (w *world) open(dir string, seed uint64) (err error) {
	w.site = rig.Site{
		Bin: filepath.Join(dir, "bin"),
		Dir: dir,
		Env: []string{"GORACE=atexit_sleep_ms=0", "TMPDIR=" + filepath.Join(dir, "tmp")},
	}
	if err := os.Mkdir(filepath.Join(dir, "tmp"), 0o700); err != nil {
		return err
	}
	w.influx, err = testserver.StartInfluxd(filepath.Join(dir, "influx"))
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.influx.Stop)
	w.mongo, err = testserver.StartMongod(filepath.Join(dir, "mongo"))
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.mongo.Close)
	return errors.Join(
		w.reach(&database{name: "InfluxDB", server: w.influx}, w.influx.URL, "POST /write"),
		w.reach(&database{name: "MongoDB", server: w.mongo}, w.mongo.URI, "writeConcern"),
		w.openPlant(seed), w.openRope(seed), w.site.Write(readersPipeline, "[agent]\n"))
}

func (w *world) reach(db *database, url, write string) (err error) {
	_, address, _ := strings.Cut(url, "://")
	db.proxy, err = startProxy(address, write)
	if err == nil {
		w.databases = append(w.databases, db)
		w.closers = append(w.closers, db.proxy.close)
	}
	return err
}

func (w *world) openPlant(seed uint64) (err error) {
	// The delay keeps polls in flight for the faults to hit. Two devices share each link.
	w.plant, err = plant.Start(plant.Config{
		Transmitters: steadyDevices + loggedDevices + changingDevices,
		Units:        2,
		Seed:         seed,
		Delay:        10 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.plant.Close)
	all := w.plant.Devices()
	w.steady = all[:steadyDevices]
	w.logged = all[steadyDevices:][:loggedDevices]
	w.changing = all[steadyDevices+loggedDevices:]
	for _, d := range all {
		d.KeepStamp()
	}
	for _, d := range w.logged {
		w.history = d.KeepLog(plant.LogConfig{
			Points:   []string{"temperature", "pressure", "clock"},
			Interval: time.Second,
			Capacity: 3600,
		}).TOML()
	}
	return nil
}

func (w *world) openRope(seed uint64) (err error) {
	w.ropeTo, err = testserver.FreeUDP()
	if err != nil {
		return err
	}
	w.rope, err = plant.StartRope(plant.RopeConfig{
		To:           w.ropeTo,
		Samples:      1 << 31,
		Rate:         2000,
		FrameSamples: 100,
		Rope:         ropemodel.Random(seed, ropemodel.Plan{LengthMM: 500_000, SpacingMM: 0.25, Breaks: 200}),
	})
	if err == nil {
		w.closers = append(w.closers, w.rope.Close)
	}
	return err
}

func (w *world) close() {
	for _, end := range w.closers {
		end()
	}
}

func (w *world) truth(device, point string, at time.Time) float64 {
	if point == "seal" {
		return float64(w.plant.Device(device).Seal(at))
	}
	return w.plant.Device(device).Value(point, at)
}
