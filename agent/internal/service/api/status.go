package api

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// Status is what only a running agent knows. The rest of `rollcall status` comes from the store.
type Status struct {
	PID         int       `json:"pid"`
	Started     time.Time `json:"started"`
	Concurrency int       `json:"concurrency"`
	// Devices is the number of devices in the pipeline, whichever agent polls them.
	Devices int             `json:"devices"`
	Demoted []Device        `json:"demoted"`
	Plugins []host.Status   `json:"plugins"`
	Streams []stream.Status `json:"streams"`
	// Failures says, by output, why it is failing or refused its last records.
	Failures map[string]string `json:"failures"`
	// Alerts are the alerts that are firing: critical ones first, and then the newest first.
	Alerts    []alert.Alert     `json:"alerts"`
	Backfills []backfill.Filled `json:"backfills"`
	// Roster lists the agents that share the pipeline.
	Roster peer.Roster `json:"roster,omitzero"`
	// History says which stores a member of a fleet has.
	History *history.State `json:"history,omitempty"`
	// Lapses are outages that are not stored yet, since another agent may have polled those slots.
	Lapses []gaps.Lapse `json:"lapses,omitempty"`
	Vitals
}

// Vitals are about the running agent as a whole.
type Vitals struct {
	// Console is the URL of its console and public API.
	Console string `json:"console,omitempty"`
	// TokenFile holds the token that actions need, if the pipeline sets none.
	// Anyone may read the vitals, so the token itself must never be among them.
	TokenFile string `json:"token_file,omitempty"`
	// AuthorityFile is what clients trust, if the agent has made its own certificate.
	AuthorityFile string `json:"authority_file,omitempty"`
	// Fingerprint is the SHA-256 of the console's certificate, if it uses TLS.
	Fingerprint string `json:"certificate_sha256,omitempty"`
	// ReloadFailure is why the last reload changed nothing.
	ReloadFailure string `json:"reload_failure,omitempty"`
	// StaleLists says, by input, why it has its last good list in place of one from its devices_command.
	StaleLists map[string]string `json:"stale_lists,omitempty"`
	// ClockDoubt is why readings are being flagged clock_suspect.
	ClockDoubt string `json:"clock_doubt,omitempty"`
	// OutageSeconds and StreamOutageSeconds are how long every output could be down before a reading, or a sample, is
	// lost. They are nil until enough is stored to tell.
	OutageSeconds       *int64 `json:"outage_seconds,omitempty"`
	StreamOutageSeconds *int64 `json:"stream_outage_seconds,omitempty"`
	// SlowStages are the stages that cannot keep up, in the order in which a reading passes them.
	SlowStages []SlowStage `json:"slow_stages,omitempty"`
	Goroutines int         `json:"goroutines,omitempty"`
	// HeapBytes is what was live at the last garbage collection.
	HeapBytes uint64 `json:"heap_bytes,omitempty"`
}

// SlowStage is a stage that cannot keep up.
type SlowStage struct {
	// Stage is "input", "processor", "store", "output" or "summaries".
	Stage string `json:"stage"`
	// Name and Plugin say which input, processor or output it is, and of which type.
	Name   string `json:"name,omitempty"`
	Plugin string `json:"plugin,omitempty"`
	Reason string `json:"reason"`
}
