package view

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Status is what `rollcall status --json` prints.
type Status struct {
	Running     bool            `json:"running"`
	PID         int             `json:"pid,omitempty"`
	Started     time.Time       `json:"started,omitzero"`
	Concurrency int             `json:"concurrency,omitempty"`
	StoreBytes  int64           `json:"store_bytes"`
	Store       StoreStatus     `json:"store"`
	Devices     []DeviceStatus  `json:"devices"`
	Streams     []stream.Status `json:"streams"`
	Plugins     []host.Status   `json:"plugins"`
	Outputs     []OutputStatus  `json:"outputs"`
	Alerts      []alert.Alert   `json:"alerts"`
	// Backfills are the last few since the start.
	Backfills []backfill.Filled `json:"backfills,omitempty"`
	Fleet     *FleetStatus      `json:"fleet,omitempty"`
	// History is how one member tells another which stores it has. A fleet's status has them in Fleet instead.
	History *history.State `json:"history,omitempty"`
	api.Vitals
}

// DeviceStatus is how a device stands. It has no quality before the device's first slot.
type DeviceStatus struct {
	api.Device
	Quality  sdk.Quality `json:"quality,omitempty"`
	Reason   string      `json:"reason,omitempty"`
	Since    time.Time   `json:"since,omitzero"`
	LastSlot time.Time   `json:"last_slot,omitzero"`
	Demoted  bool        `json:"demoted"`
	// Member is the one that polls it.
	Member string `json:"member,omitempty"`
}

// OutputStatus is how far an output has come.
type OutputStatus struct {
	Name        string `json:"name"`
	Delivered   int64  `json:"delivered"`
	Backlog     int64  `json:"backlog"`
	DeadLetters int64  `json:"dead_letters"`
	// Dropped counts the dead letters that were dropped from the list to make room, or are of a former store.
	Dropped     int64  `json:"dead_letters_dropped,omitempty"`
	LastRefusal string `json:"last_refusal,omitempty"`
	Failure     string `json:"failure,omitempty"`
	// Removed says that it is no longer in the pipeline.
	Removed bool `json:"removed,omitempty"`
}

// StoreStatus is the part of `status` about the store.
type StoreStatus struct {
	// Failure says why the running agent cannot write to it.
	Failure string `json:"failure,omitempty"`
	// FreeBytes is -1 if it is not known.
	FreeBytes int64 `json:"free_bytes"`
	// Damaged lists the files that wait for repair.
	Damaged []string     `json:"damaged"`
	Losses  []store.Loss `json:"losses"`
	// History is nil until an agent has measured it.
	History *HistoryStatus `json:"history,omitempty"`
}

// Fine reports whether the agent runs and all is well.
func (s Status) Fine() bool {
	switch {
	case !s.Running, s.ReloadFailure != "", len(s.StaleLists) > 0, s.ClockDoubt != "":
		return false
	case len(s.SlowStages) > 0, s.Store.Failure != "", len(s.Store.Damaged) > 0, !s.Fleet.isHealthy():
		return false
	}
	return !slices.ContainsFunc(s.Alerts, func(a alert.Alert) bool { return a.Severity == alert.Critical }) &&
		!slices.ContainsFunc(s.Streams, func(in stream.Status) bool { return in.Failure != "" }) &&
		!slices.ContainsFunc(s.Devices, func(d DeviceStatus) bool { return d.Quality.WorseThan(sdk.Good) }) &&
		!slices.ContainsFunc(s.Plugins, func(p host.Status) bool { return !p.Running || p.CrashLoop }) &&
		!slices.ContainsFunc(s.Outputs, func(o OutputStatus) bool { return o.Failure != "" })
}

// Status adds what the store knows to what the running agent does. It answers [CallStatus].
func (f Folder) Status(ctx context.Context) (Status, error) {
	live, err := f.Live(ctx)
	if err != nil && !errors.Is(err, api.ErrNotRunning) {
		return Status{}, err
	}
	status := newStatus(live, err == nil)

	reader, err := f.openReader()
	if errors.Is(err, store.ErrNoStore) {
		return status, nil
	}
	if err != nil {
		return status, err
	}
	defer reader.Close()

	status.StoreBytes = reader.Size()
	if !status.Running {
		status.Alerts, err = alert.Stored(reader)
		if err != nil {
			return status, err
		}
	}
	status.Outputs, err = outputStatuses(reader, live.Failures)
	if err != nil {
		return status, err
	}
	status.Devices, err = f.deviceStatuses(reader, live)
	if err != nil {
		return status, err
	}
	// This comes last, so that it has the damage that the reader has met above.
	status.Store = storeStatus(reader, status.Running)
	return status, nil
}

// newStatus returns the status of a folder with no store. Its lists are empty and not nil, for JSON.
func newStatus(live api.Status, running bool) Status {
	return Status{
		Running:     running,
		PID:         live.PID,
		Started:     live.Started,
		Concurrency: live.Concurrency,
		Vitals:      live.Vitals,
		Store:       StoreStatus{FreeBytes: -1, Damaged: []string{}, Losses: []store.Loss{}},
		Devices:     []DeviceStatus{},
		Streams:     append([]stream.Status{}, live.Streams...),
		Plugins:     append([]host.Status{}, live.Plugins...),
		Outputs:     []OutputStatus{},
		Alerts:      append([]alert.Alert{}, live.Alerts...),
		Backfills:   live.Backfills,
		History:     live.History,
	}
}

func outputStatuses(reader *store.Reader, failures map[string]string) ([]OutputStatus, error) {
	outputs, err := reader.Outputs.Progress()
	if err != nil {
		return nil, err
	}
	statuses := []OutputStatus{}
	for _, output := range outputs {
		statuses = append(statuses, OutputStatus{
			Name:        output.Output,
			Delivered:   output.Delivered,
			Backlog:     output.Backlog,
			DeadLetters: output.DeadLetters,
			Dropped:     output.Dropped,
			LastRefusal: output.LastRefusal,
			Failure:     failures[output.Output],
			Removed:     output.Removed,
		})
	}
	return statuses, nil
}

func (f Folder) deviceStatuses(reader *store.Reader, live api.Status) ([]DeviceStatus, error) {
	withLedger := reader.Readings.Ledger
	// A slow commit holds the lock of the store's own ledger.
	isStoreSlow := slices.ContainsFunc(live.SlowStages, func(s api.SlowStage) bool { return s.Stage == "store" })
	if f.Store != nil && !isStoreSlow {
		withLedger = f.Store.Readings.LockLedger // the store's own ledger has each device's last run in memory
	}
	statuses := []DeviceStatus{}
	isDemoted := deviceSet(live.Demoted)
	err := withLedger(func(l *ledger.Ledger) error {
		roll, err := l.Roll(time.Now())
		statuses = statuses[:0] // the function is called again after a repair
		for _, state := range roll {
			status := statusOf(state)
			status.Demoted = isDemoted[status.Device]
			statuses = append(statuses, status)
		}
		return err
	})
	return statuses, err
}

func deviceSet(devices []api.Device) map[api.Device]bool {
	set := map[api.Device]bool{}
	for _, device := range devices {
		set[device] = true
	}
	return set
}

func statusOf(state ledger.State) DeviceStatus {
	status := DeviceStatus{Device: api.Device{Input: state.Input, Device: state.Device}}
	if run := state.Last; run != nil {
		status.Quality = run.Quality
		status.Reason = run.Reason
		status.Since = run.From
		status.LastSlot = run.Last()
	}
	return status
}

func storeStatus(reader *store.Reader, running bool) StoreStatus {
	health := reader.Health()
	status := StoreStatus{
		History:   historyStatus(reader.History()),
		FreeBytes: health.Free,
		Losses:    reader.Losses(),
		Damaged:   append([]string{}, reader.Suspects()...),
	}
	if running {
		status.Failure = health.Failure
	}
	return status
}
