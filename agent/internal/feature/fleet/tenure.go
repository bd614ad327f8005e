package fleet

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	tenuresFile = "fleet-devices.json"
	// maxTenureLead is how far ahead of its next slot a tenure can begin. A later one comes from a wrong clock.
	maxTenureLead = time.Hour
)

// tenures says since when the fleet has had each device of the pipeline without a break. Every slot since then must
// have a record in some store. The claims pass this on from holder to holder, and each member also keeps it on disk, so
// that it outlasts a wiped etcd as well as a lost store. It is safe for concurrent use.
type tenures struct {
	mu      sync.Mutex
	devices map[string][]*ownership.Device // by link
	// since has the first slot of each device, in Unix milliseconds, by its tenureName.
	since   map[string]int64
	changed bool
	// dueAtStop has the slot that was due when this member last stopped, for the devices that it had then. An entry
	// goes once a claim has confirmed the device's tenure.
	dueAtStop map[string]time.Time
}

// forgottenDowntime is the time from this member's last stop until another began a device's tenure anew. That happens
// when a member that remembers nothing is the first to start on a wiped etcd.
type forgottenDowntime struct {
	source   *sdk.Source
	from, to time.Time
}

func newTenures() *tenures {
	return &tenures{since: map[string]int64{}, dueAtStop: map[string]time.Time{}}
}

func tenureName(source *sdk.Source) string { return source.Input + "/" + source.Device }

// load reads the file, which lists the devices by the start of their tenure, since most have the same one.
func (t *tenures) load(dataDir string) error {
	text, err := os.ReadFile(filepath.Join(dataDir, tenuresFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var byStart map[int64][]string
	if err := json.Unmarshal(text, &byStart); err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	for start, names := range byStart {
		for _, name := range names {
			t.since[name] = start
		}
	}
	return nil
}

// save writes the file if it has changed, which it does only when devices are added or removed.
func (t *tenures) save(dataDir string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.changed {
		return nil
	}
	byStart := map[int64][]string{}
	for _, name := range slices.Sorted(maps.Keys(t.since)) {
		byStart[t.since[name]] = append(byStart[t.since[name]], name)
	}
	err := sqlite.CreateAtomically(filepath.Join(dataDir, tenuresFile), func(draft *os.File) error {
		return json.NewEncoder(draft).Encode(byStart)
	})
	t.changed = err != nil
	return err
}

// setDevices takes a pipeline's devices by link, and ends the tenures of those that have left it.
func (t *tenures) setDevices(byLink map[string][]*ownership.Device) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.devices = byLink
	present := map[string]bool{}
	for _, devices := range byLink {
		for _, d := range devices {
			present[tenureName(d.Source)] = true
		}
	}
	for name := range t.since {
		if !present[name] {
			t.setLocked(name, 0)
		}
	}
	maps.DeleteFunc(t.dueAtStop, func(name string, _ time.Time) bool { return !present[name] })
}

// of returns the start of a device's tenure, or the zero time if it has none.
func (t *tenures) of(source *sdk.Source) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	start, ok := t.since[tenureName(source)]
	if !ok {
		return time.Time{}
	}
	return time.UnixMilli(start).UTC()
}

// begin starts a device's tenure at a slot.
func (t *tenures) begin(source *sdk.Source, slot time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.setLocked(tenureName(source), slot.UnixMilli())
}

// setLocked takes a start of 0 for none.
func (t *tenures) setLocked(name string, start int64) {
	if t.since[name] == start {
		return
	}
	t.changed = true
	if start == 0 {
		delete(t.since, name)
		return
	}
	t.since[name] = start
}

// noteDueAtStop notes that a device was on this member's roll when it last stopped.
func (t *tenures) noteDueAtStop(source *sdk.Source, due time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dueAtStop[tenureName(source)] = due
}

// onLink returns the value of [claim.Since] for the devices with some hashes, or nil if none of them has a tenure.
func (t *tenures) onLink(link string, hashes []uint32) []int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	starts := make([]int64, len(hashes))
	anyKnown := false
	for _, d := range t.devices[link] {
		start := t.since[tenureName(d.Source)]
		if i := slices.Index(hashes, deviceHash(d.Source.Input, d.Source.Device)); i >= 0 && start != 0 {
			starts[i] = start
			anyKnown = true
		}
	}
	if !anyKnown {
		return nil
	}
	return starts
}

// learn takes the tenures from the claims. polled has the links that this member polls.
func (t *tenures) learn(claims map[string]claim, polled map[string]bool, now time.Time) []forgottenDowntime {
	t.mu.Lock()
	defer t.mu.Unlock()
	var forgotten []forgottenDowntime
	for link, devices := range t.devices {
		c, claimed := claims[link]
		if !claimed {
			continue
		}
		for _, d := range devices {
			name := tenureName(d.Source)
			start, listed := c.sinceOf(deviceHash(d.Source.Input, d.Source.Device))
			if !listed && !polled[link] {
				t.setLocked(name, 0) // The link's holder has not got the device in its pipeline.
			}
			if start == 0 || start > now.Add(d.Source.Interval+maxTenureLead).UnixMilli() {
				continue
			}

			// The later start counts. Either the device was out of the pipeline while this member was down, or the
			// claim is from an old snapshot of etcd.
			t.setLocked(name, max(start, t.since[name]))
			if due, ok := t.dueAtStop[name]; ok && due.UnixMilli() < start {
				forgotten = append(forgotten, forgottenDowntime{source: d.Source, from: due, to: time.UnixMilli(start).UTC()})
			}
			delete(t.dueAtStop, name)
		}
	}
	return forgotten
}

// sinceOf returns the start of a device's tenure or 0, and whether the claim lists the device at all.
func (c claim) sinceOf(device uint32) (start int64, listed bool) {
	i := slices.Index(c.Devices, device)
	if i < 0 || len(c.Since) != len(c.Devices) {
		return 0, i >= 0
	}
	return c.Since[i], true
}
