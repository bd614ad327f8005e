//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/sim/plant"
	"github.com/rollcall-agent/rollcall/sim/ropemodel"
)

// The plant has three groups of devices, in this order.
const (
	steadyDevices   = 8  // no reload touches these
	loggedDevices   = 4  // these keep a log
	changingDevices = 12 // reloads add and remove these
)

// world is all that surrounds the agent.
type world struct {
	site                     rig.Site
	plant                    *plant.Plant
	steady, logged, changing []*plant.Device
	historyTable             string // the table that describes the logs
	rope                     *plant.RopeSensor
	ropeAddress              string
	influx                   *testserver.Influxd
	mongo                    *testserver.Mongod
	databases                []*database
	closers                  []func()
}

// database is a server, and the proxy through which the agent reaches it.
type database struct {
	name   string
	server interface {
		Start() error
		Stop()
	}
	proxy *proxy
}

// open starts the databases and the devices. The caller must call close, even if open fails.
func (w *world) open(dir string, seed uint64) error {
	w.site = rig.Site{
		Bin: filepath.Join(dir, "bin"),
		Dir: dir,
		Env: []string{"GORACE=atexit_sleep_ms=0", "TMPDIR=" + filepath.Join(dir, "tmp")},
	}
	if err := os.Mkdir(filepath.Join(dir, "tmp"), 0o700); err != nil {
		return err
	}
	if err := w.openDatabases(dir); err != nil {
		return err
	}
	if err := w.openPlant(seed); err != nil {
		return err
	}
	if err := w.openRope(seed); err != nil {
		return err
	}
	return w.site.Write(readerPipelineFile, "[agent]\n")
}

func (w *world) openDatabases(dir string) error {
	var err error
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

	if err := w.addDatabase(&database{name: "InfluxDB", server: w.influx}, w.influx.URL, "POST /write"); err != nil {
		return err
	}
	return w.addDatabase(&database{name: "MongoDB", server: w.mongo}, w.mongo.URI, "writeConcern")
}

// addDatabase puts a proxy in front of a running server.
func (w *world) addDatabase(db *database, url, writeMarker string) error {
	_, address, _ := strings.Cut(url, "://")
	proxy, err := startProxy(address, writeMarker)
	if err != nil {
		return err
	}
	db.proxy = proxy
	w.databases = append(w.databases, db)
	w.closers = append(w.closers, proxy.close)
	return nil
}

func (w *world) openPlant(seed uint64) error {
	var err error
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
		w.historyTable = d.KeepLog(plant.LogConfig{
			Points:   []string{"temperature", "pressure", "clock"},
			Interval: time.Second,
			Capacity: 3600,
		}).TOML()
	}
	return nil
}

func (w *world) openRope(seed uint64) error {
	var err error
	w.ropeAddress, err = testserver.FreeUDP()
	if err != nil {
		return err
	}
	w.rope, err = plant.StartRope(plant.RopeConfig{
		To:           w.ropeAddress,
		Samples:      1 << 31,
		Rate:         2000,
		FrameSamples: 100,
		Rope:         ropemodel.Random(seed, ropemodel.Plan{LengthMM: 500_000, SpacingMM: 0.25, Breaks: 200}),
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.rope.Close)
	return nil
}

func (w *world) close() {
	for _, end := range w.closers {
		end()
	}
}

// truth returns what a device's point really measured at a time.
func (w *world) truth(device, point string, at time.Time) float64 {
	if point == "seal" {
		return float64(w.plant.Device(device).Seal(at))
	}
	return w.plant.Device(device).Value(point, at)
}
