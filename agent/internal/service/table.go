package service

import (
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
)

// Entry is a [Handler] of any types.
type Entry interface {
	Describe() Spec
	// Endpoint binds the handler to a service, for a listener.
	Endpoint(s *Service) api.Endpoint
}

// Table is a list of handlers.
type Table []Entry

// Handlers returns every use case.
func Handlers() Table {
	return Table{
		// The agent itself.
		LiveStatus, Health, Sources, Reload, Relay,
		// Questions about stored data.
		Status, Pipeline, Members, Gaps, RollCall, Report, Device, Alerts, Corrections, DeadLetters,
		// Streams.
		StreamCommand, Runs, RunIDs, Run, Curve, Compare, Growth,
		// Devices.
		Read, Tool, Backfill,
		// Changes to the store, and outputs.
		BeginImport, RecordedSlots, CounterValues, ImportPiece, Correct, UndoCorrection, Replay, Discard,
		// The history of a fleet.
		Merge, PeerCopyState, PeerCopyPiece, PeerCatchUp,
		// What one agent asks another.
		PeerStores, PeerStatus, PeerOwner, PeerRead, PeerLog, PeerRuns, PeerTracks, PeerCoverage, PeerExcerpts, PeerDevice,
		PeerWindows, PeerAlerts, PeerCorrections, PeerKeepCorrection,
		PeerNames, PeerReadingPage, PeerEventPage, PeerFormerBacklog,
	}
}

// peerPrefix begins the name of a handler that answers for one agent only. A peer calls it without the prefix. The
// prefix lets "peer/status", for example, exist beside "status", which gathers from all agents.
const peerPrefix = "peer/"

// Endpoints returns the handlers that a caller may use, by the names under which it calls them.
func (t Table) Endpoints(s *Service, caller Scope) map[string]api.Endpoint {
	endpoints := map[string]api.Endpoint{}
	for _, entry := range t {
		spec := entry.Describe()
		if spec.Scope.Includes(caller) {
			endpoints[strings.TrimPrefix(spec.Name, peerPrefix)] = entry.Endpoint(s)
		}
	}
	return endpoints
}
