package view

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Status is what `rollcall status --json` prints.
type Status struct {
	Running     bool              `json:"running"`
	PID         int               `json:"pid,omitempty"`
	Started     time.Time         `json:"started,omitzero"`
	Concurrency int               `json:"concurrency,omitempty"`
	StoreBytes  int64             `json:"store_bytes"`
	Store       StoreStatus       `json:"store"`
	Devices     []DeviceStatus    `json:"devices"`
	Streams     []stream.Status   `json:"streams"`
	Plugins     []host.Status     `json:"plugins"`
	Outputs     []OutputStatus    `json:"outputs"`
	Alerts      []alert.Alert     `json:"alerts"`
	Backfills   []backfill.Filled `json:"backfills,omitempty"` // the last few since the start
	Fleet       *FleetStatus      `json:"fleet,omitempty"`
	api.Vitals
}

// DeviceStatus has no quality before the device's first slot.
type DeviceStatus struct {
	api.Device
	Quality  sdk.Quality `json:"quality,omitempty"`
	Reason   string      `json:"reason,omitempty"`
	Since    time.Time   `json:"since,omitzero"`
	LastSlot time.Time   `json:"last_slot,omitzero"`
	Demoted  bool        `json:"demoted"`
	Member   string      `json:"member,omitempty"` // that polls it, in a fleet
}

// OutputStatus is how far an output has come.
type OutputStatus struct {
	Name        string `json:"name"`
	Delivered   int64  `json:"delivered"`
	Backlog     int64  `json:"backlog"`
	DeadLetters int64  `json:"dead_letters"`
	Dropped     int64  `json:"dead_letters_dropped,omitempty"` // from the list, to make room
	LastRefusal string `json:"last_refusal,omitempty"`
	Failure     string `json:"failure,omitempty"`
	Removed     bool   `json:"removed,omitempty"` // from the pipeline
}

// Fine reports whether the agent runs and all is well.
func (r Status) Fine() bool {
	return r.Running && r.Store.fine() && r.Fleet.fine() && r.ReloadFailure == "" && r.ClockDoubt == "" &&
		!slices.ContainsFunc(r.Alerts, func(a alert.Alert) bool { return a.Severity == alert.Critical }) &&
		!slices.ContainsFunc(r.Streams, func(s stream.Status) bool { return s.Failure != "" }) &&
		!slices.ContainsFunc(r.Devices, func(d DeviceStatus) bool { return d.Quality.WorseThan(sdk.Good) }) &&
		!slices.ContainsFunc(r.Plugins, func(p host.Status) bool { return !p.Running || p.CrashLoop }) &&
		!slices.ContainsFunc(r.Outputs, func(o OutputStatus) bool { return o.Failure != "" })
}

// Status adds what the store knows to what the running agent does.
func (a Local) Status(ctx context.Context) (Status, error) {
	live, err := a.Live(ctx)
	if err != nil && !errors.Is(err, api.ErrNotRunning) {
		return Status{}, err
	}
	report := Status{
		Running:     err == nil,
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
	}
	reader, err := a.open()
	if errors.Is(err, store.ErrNoStore) {
		return report, nil
	} else if err != nil {
		return report, err
	}
	defer reader.Close()
	report.StoreBytes = reader.Size()
	if !report.Running {
		report.Alerts, err = alert.Stored(reader)
		if err != nil {
			return report, err
		}
	}
	outputs, err := reader.Outputs.Progress()
	if err != nil {
		return report, err
	}
	for _, o := range outputs {
		report.Outputs = append(report.Outputs, OutputStatus{o.Output, o.Delivered, o.Backlog, o.DeadLetters, o.Dropped, o.LastRefusal, live.Failures[o.Output], o.Removed})
	}
	demoted := map[api.Device]bool{}
	for _, d := range live.Demoted {
		demoted[d] = true
	}
	inLedger := reader.Readings.Ledger
	if a.Store != nil { // whose own copy has each device's last run in memory
		inLedger = a.Store.Readings.LockLedger
	}
	err = inLedger(func(l *ledger.Ledger) error {
		report.Devices = report.Devices[:0]
		roll, err := l.Roll(time.Now())
		for _, state := range roll {
			d := statusOf(state)
			d.Demoted = demoted[d.Device]
			report.Devices = append(report.Devices, d)
		}
		return err
	})
	report.Store = gatherStore(reader, report.Running)
	return report, err
}

func statusOf(state ledger.State) DeviceStatus {
	d := DeviceStatus{Device: api.Device{Input: state.Input, Device: state.Device}}
	if run := state.Last; run != nil {
		d.Quality, d.Reason, d.Since, d.LastSlot = run.Quality, run.Reason, run.From, run.Last()
	}
	return d
}

// StoreStatus is the part of `status` about the store.
type StoreStatus struct {
	// Failure says why the running agent cannot write to it.
	Failure   string       `json:"failure,omitempty"`
	FreeBytes int64        `json:"free_bytes"`
	Damaged   []string     `json:"damaged"` // files that wait for repair
	Losses    []store.Loss `json:"losses"`
}

func (r StoreStatus) fine() bool { return r.Failure == "" && len(r.Damaged) == 0 }

// gatherStore comes after the reader's other work, so that it has the damage met there.
func gatherStore(reader *store.Reader, running bool) StoreStatus {
	health := reader.Health()
	r := StoreStatus{FreeBytes: health.Free, Losses: reader.Losses(), Damaged: append([]string{}, reader.Suspects()...)}
	if running {
		r.Failure = health.Failure
	}
	return r
}
