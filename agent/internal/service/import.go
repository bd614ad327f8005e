package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/importer"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/revise"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/agent/internal/service/api"
	"github.com/rollcall-agent/rollcall/agent/internal/service/tableimport"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// The agent's half of an [Import].
var (
	// BeginImport describes an input to the command, which reads the table itself.
	BeginImport = NewHandler(Spec{Name: "import/begin", Scope: Owner, Needs: NeedsStore}, beginImport)
	// RecordedSlots says on which slots a device has records, here or on a peer.
	RecordedSlots = NewHandler(Spec{Name: "import/recorded", Scope: Owner, Needs: NeedsStore}, recordedSlots)
	// ImportPiece stores one piece of a table.
	ImportPiece = NewHandler(Spec{Name: "import/piece", Scope: Owner, Needs: NeedsStore}, importPiece)
)

// Import reads a table in this process, and stores it through caller. It makes several calls, so the command line
// should get caller from [Command.Use], which loads the pipeline only once.
func Import(
	ctx context.Context, caller Caller, request tableimport.Request, progress api.Progress,
) (tableimport.Result, error) {
	return tableimport.Run(ctx, importAgent{caller: caller}, request, progress)
}

// importAgent implements [tableimport.Agent].
type importAgent struct {
	caller Caller
}

func (a importAgent) Begin(ctx context.Context, request tableimport.BeginRequest) (tableimport.Target, error) {
	return BeginImport.Call(ctx, a.caller, request, nil)
}

func (a importAgent) RecordedSlots(
	ctx context.Context, request tableimport.RecordedRequest,
) ([]importer.Stretch, error) {
	return RecordedSlots.Call(ctx, a.caller, request, nil)
}

func (a importAgent) StorePiece(ctx context.Context, piece tableimport.Piece) (revise.Tally, error) {
	return ImportPiece.Call(ctx, a.caller, piece, nil)
}

func beginImport(
	_ context.Context, s *Service, request tableimport.BeginRequest, _ api.Progress,
) (tableimport.Target, error) {
	if _, err := newOffer(s.agent, request.Revising, sdk.Imported); err != nil {
		return tableimport.Target{}, err
	}
	running := s.pipeline()
	ends, _ := s.agent.Store.Ends()
	target := tableimport.Target{
		Input: request.Input,
		Now:   s.agent.Clock.Now(),
		Zone:  tableimport.NewZone(running.Config.Agent.Timezone),
		Start: ends[store.Readings],
	}
	if request.Input == "" && len(running.Config.Inputs) == 1 {
		target.Input = running.Config.Inputs[0].Name
	}

	var inputs []string
	for _, device := range running.Devices {
		inputs = append(inputs, device.Source.Input)
		if device.Source.Input == target.Input {
			target.AddDevice(device.Source, device.Limits)
		}
	}
	if len(target.Devices) == 0 {
		names := strings.Join(slices.Compact(inputs), ", ")
		return tableimport.Target{}, api.WrongCall("name a polled input with --input: " + names)
	}
	return target, nil
}

func importPiece(ctx context.Context, s *Service, piece tableimport.Piece, _ api.Progress) (revise.Tally, error) {
	offer, err := newOffer(s.agent, piece.Revising, sdk.Imported)
	if err != nil {
		return revise.Tally{}, err
	}
	devices := map[string]*sdk.Source{}
	for _, device := range s.pipeline().Devices {
		if device.Source.Input == piece.Input {
			devices[device.Source.Device] = device.Source
		}
	}
	offer.AsShown = piece.AsShown
	offer.Readings, err = piece.Unpack(devices)
	if err != nil {
		return revise.Tally{}, err
	}

	if !piece.DryRun {
		return s.storePiece(ctx, piece, offer)
	}
	var tally revise.Tally
	err = s.agent.Reviser.Revise(offer, &tally)
	return tally, err
}

func recordedSlots(
	_ context.Context, s *Service, request tableimport.RecordedRequest, _ api.Progress,
) ([]importer.Stretch, error) {
	device := s.pipeline().Device(request.Input, request.Device)
	if device == nil {
		return nil, fmt.Errorf("a reload has removed the device %s since the table was read", request.Device)
	}
	key := ledger.KeyOf(device.Source)

	var folded []ledger.Run
	err := s.agent.Store.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
		folded, err = l.History(key).FoldedRuns(request.From, request.To)
		return err
	})
	if err != nil {
		return nil, err
	}
	const requireAll = true
	onPeers, err := s.agent.Reviser.OtherAgents.Runs([]ledger.Key{key}, request.From, request.To, requireAll)
	if err != nil {
		return nil, err
	}
	var runs []ledger.Run
	for _, run := range slices.Concat(folded, onPeers[key]) {
		if run.SlotLength > 0 { // Nothing is recorded between its slots.
			runs = slices.AppendSeq(runs, run.Unfold())
		} else {
			runs = append(runs, run)
		}
	}
	return joinRuns(runs), nil
}

// joinRuns merges the runs that touch or overlap, and have the same slot times, into stretches.
func joinRuns(runs []ledger.Run) []importer.Stretch {
	slices.SortFunc(runs, func(a, b ledger.Run) int { return a.From.Compare(b.From) })
	var stretches []importer.Stretch
	for _, run := range runs {
		last := len(stretches) - 1
		if last < 0 || !continuesStretch(run, stretches[last]) {
			stretches = append(stretches, importer.Stretch{From: run.From, To: run.To, Interval: run.Interval})
			continue
		}
		if run.To.After(stretches[last].To) {
			stretches[last].To = run.To
		}
	}
	return stretches
}

func continuesStretch(run ledger.Run, stretch importer.Stretch) bool {
	return !run.From.After(stretch.To) && run.Interval == stretch.Interval && stretch.HasSlot(run.From)
}
