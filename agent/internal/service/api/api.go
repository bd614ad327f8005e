// Package api is how commands reach the agent that owns a data folder: HTTP on
// loopback, with the address and a token in a file that only the folder's owner
// can read. The API for everyone else is in package web.
package api

import (
	"context"
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine/plan"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/backfill"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/stream"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Agent is what the API offers. Work that takes time tells how it is going.
type Agent interface {
	Status(ctx context.Context) (Status, error)
	Read(ctx context.Context, q ReadRequest, tell Tell) (ReadResult, error)
	Command(ctx context.Context, q StreamCommand, tell Tell) (StreamAnswer, error)
	Backfill(ctx context.Context, q BackfillRequest, tell Tell) (BackfillResult, error)
	// BeginImport, RecordedSlots and ImportPiece are the agent's share of [Import].
	BeginImport(ctx context.Context, q ImportQuestion, tell Tell) (ImportTarget, error)
	RecordedSlots(ctx context.Context, q RecordedQuestion, tell Tell) ([]importer.Stretch, error)
	ImportPiece(ctx context.Context, piece ImportPiece, tell Tell) (revise.Tally, error)
	Replay(ctx context.Context, q ReplayRequest, tell Tell) (deliver.Replayed, error)
	Discard(ctx context.Context, output string, tell Tell) (struct{}, error)
	Correct(ctx context.Context, q correction.Request, tell Tell) (correction.Receipt, error)
	UndoCorrection(ctx context.Context, q correction.UndoRequest, tell Tell) (correction.Receipt, error)
	Reload(ctx context.Context, _ struct{}, tell Tell) (Reloaded, error)
	// Sources returns every device of the running pipeline.
	Sources(ctx context.Context, _ struct{}, tell Tell) ([]*sdk.Source, error)
	// Relay puts a call to another member of the fleet.
	Relay(ctx context.Context, c peer.Call, tell Tell) (json.RawMessage, error)
	// Tool reports false if the pipeline has no input of that type.
	Tool(ctx context.Context, q ToolRequest, tell Tell) (ran bool, err error)
}

// Update is progress, or text to print.
type Update struct {
	Done   int64  `json:"done,omitempty"`
	Total  int64  `json:"total,omitempty"`
	Stdout []byte `json:"stdout,omitempty"`
}

// Tell takes updates.
type Tell func(Update)

// Write sends text to print.
func (t Tell) Write(b []byte) (int, error) {
	t(Update{Stdout: b})
	return len(b), nil
}

// message is one line of an action's answer. The last has the answer or the error.
type message struct {
	Update *Update         `json:"update,omitempty"`
	Answer json.RawMessage `json:"answer,omitempty"`
	Error  string          `json:"error,omitempty"`
	Wrong  bool            `json:"wrong_call,omitempty"`
}

// Selection picks devices, with globs. An empty list picks all.
type Selection struct {
	Inputs  []string `json:"inputs"`
	Devices []string `json:"devices"`
}

// Matcher returns the test for a device.
func (q Selection) Matcher() func(*sdk.Source) bool {
	inputs := config.Select(q.Inputs...)
	devices := config.Select(q.Devices...)
	return func(s *sdk.Source) bool { return inputs.Match(s.Input) && devices.Match(s.Device) }
}

// Period is half-open.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Revising says how values for past slots are stored.
type Revising struct {
	Policy revise.Policy `json:"on_conflict"` // by default the pipeline's
	DryRun bool          `json:"dry_run"`
}

// BackfillRequest fetches a period from devices' logs.
type BackfillRequest struct {
	Selection
	Period
	Revising
}

// BackfillResult has an entry for each selected device that keeps a log.
type BackfillResult struct {
	DryRun  bool            `json:"dry_run"`
	Devices []DeviceFetched `json:"devices"`
}

// DeviceFetched is what one device's log gave, up to its error if there was one.
type DeviceFetched struct {
	Device
	revise.Tally
	Error string `json:"error,omitempty"`
}

// ReplayRequest sends a period, or the dead letters, to an output again.
type ReplayRequest struct {
	Selection
	Period
	Output      string `json:"output"`
	DeadLetters bool   `json:"dead_letters"`
}

// ToolRequest runs an input's own command.
type ToolRequest struct {
	Input    string          `json:"input"` // its type
	Tool     string          `json:"tool"`
	Settings json.RawMessage `json:"settings"`
	JSON     bool            `json:"json"`
}

// Reloaded says what a reload changed. With mistakes it changed nothing.
type Reloaded struct {
	Mistakes config.Mistakes `json:"mistakes,omitempty"`
	plan.Summary
}

// WrongCall is an error in what was asked.
type WrongCall string

func (e WrongCall) Error() string { return string(e) }

// StreamCommand starts a run or, with no Start, stops it.
type StreamCommand struct {
	Input string            `json:"input"` // can be empty if there is one stream
	Start *host.StreamStart `json:"start"`
}

// StreamAnswer names the run that began or ended, if one did.
type StreamAnswer struct {
	Input string `json:"input"`
	Run   string `json:"run,omitempty"`
}

// Status is what only a running agent knows. The rest is in the store.
type Status struct {
	PID         int             `json:"pid"`
	Started     time.Time       `json:"started"`
	Concurrency int             `json:"concurrency"`
	Demoted     []Device        `json:"demoted"`
	Plugins     []host.Status   `json:"plugins"`
	Streams     []stream.Status `json:"streams"`
	// Failures says, by output, why it is failing or refused its last records.
	Failures map[string]string `json:"failures"`
	// Alerts are those that are firing, the critical and then the newest first.
	Alerts    []alert.Alert     `json:"alerts"`
	Backfills []backfill.Filled `json:"backfills"`
	// Roster is nil for an agent that is in no fleet.
	Roster *peer.Roster `json:"roster,omitempty"`
	// Lapses are a member's outages that wait for etcd to confirm them.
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
	// ClockDoubt is why readings are being flagged clock_suspect.
	ClockDoubt string `json:"clock_doubt,omitempty"`
	Goroutines int    `json:"goroutines,omitempty"`
	// HeapBytes is what was live at the last collection.
	HeapBytes uint64 `json:"heap_bytes,omitempty"`
}

// Device names a device.
type Device struct {
	Input  string `json:"input"`
	Device string `json:"device"`
}

// card is the file by which commands find the agent.
type card struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

func cardPath(dataDir string) string { return filepath.Join(dataDir, "agent.json") }
