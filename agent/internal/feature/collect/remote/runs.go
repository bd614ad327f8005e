package remote

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// CallRuns is the name of the call that takes a [RunsRequest].
const CallRuns = "runs"

// maxKeys keeps a request within the size that the API takes. A request about more devices asks about all.
const maxKeys = 50

// devicesPerLock is about how many devices the ledger can be asked about at a time without delaying a commit.
const devicesPerLock = 25

// RunsRequest asks which slots of a period a member has records for. With no keys, it asks about every device.
type RunsRequest struct {
	Keys []ledger.Key
	From time.Time
	To   time.Time
	// Folded says that the caller takes folded runs, which a member of release 9ec556b neither asks for nor gives.
	Folded bool `json:",omitempty"`
}

// DeviceRuns is one device's part of the answer to a [RunsRequest].
type DeviceRuns struct {
	Key  ledger.Key
	Runs []ledger.Run
}

// Runs returns the folded runs that the other stores' ledgers have for some devices. With requireAll, it fails unless
// every store answers in full. Otherwise a member that does not answer counts with what its copy has.
func (s Stores) Runs(ctx context.Context, request RunsRequest, requireAll bool) (map[ledger.Key][]ledger.Run, error) {
	if len(request.Keys) > maxKeys {
		request.Keys = nil
	}
	stores := s.find(ctx, requireAll)
	answers := make([][]DeviceRuns, len(stores.List()))
	var wg sync.WaitGroup
	for i, st := range stores.List() {
		wg.Go(func() {
			if requireAll {
				answers[i], _ = askRuns(ctx, stores, st, request)
				return
			}
			answers[i] = s.CopyEnds.runs(ctx, stores, st, request)
		})
	}
	wg.Wait()
	if err := checkAllAnswered(stores); err != nil && requireAll {
		return nil, err
	}

	runs := map[ledger.Key][]ledger.Run{}
	for _, device := range slices.Concat(answers...) {
		runs[device.Key] = append(runs[device.Key], device.Runs...)
	}
	return runs, nil
}

// askRuns reports false if the store has not answered.
func askRuns(ctx context.Context, stores *peer.Stores, st *peer.Store, request RunsRequest) ([]DeviceRuns, bool) {
	request.Folded = true
	answer, ok := peer.AskStore(ctx, stores, st, peer.Question[[]DeviceRuns]{
		Name:     CallRuns,
		Request:  request,
		ReadCopy: func(dir string) ([]DeviceRuns, error) { return ReadRuns(dir, request) },
	})
	return answer.Value, ok
}

// ReadRuns answers a request from the copy of a store in a folder.
func ReadRuns(dir string, request RunsRequest) ([]DeviceRuns, error) {
	reader, err := store.OpenReader(dir)
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	var answer []DeviceRuns
	err = reader.Readings.Ledger(func(l *ledger.Ledger) (err error) {
		keys := request.Keys
		if len(keys) == 0 {
			keys = l.Keys()
		}
		answer, err = runsOfDevices(l, keys, request)
		return err
	})
	return answer, cmp.Or(err, reader.Damage())
}

// AnswerRuns answers a request from the writer's own ledger. A snapshot would lack the readings that wait
// for the disk, and the member that asks would then fill their slots a second time.
func AnswerRuns(s *store.Store, request RunsRequest) ([]DeviceRuns, error) {
	keys := request.Keys
	if len(keys) == 0 {
		err := s.Readings.LockLedger(func(l *ledger.Ledger) error {
			keys = l.Keys()
			return nil
		})
		if err != nil {
			return nil, err
		}
	}

	var answer []DeviceRuns
	for someKeys := range slices.Chunk(keys, devicesPerLock) {
		var found []DeviceRuns
		err := s.Readings.LockLedger(func(l *ledger.Ledger) (err error) {
			found, err = runsOfDevices(l, someKeys, request)
			return err
		})
		if err != nil {
			return nil, err
		}
		answer = append(answer, found...)
	}
	return answer, nil
}

// runsOfDevices leaves out the devices that have no runs in the request's period.
func runsOfDevices(l *ledger.Ledger, keys []ledger.Key, request RunsRequest) (found []DeviceRuns, err error) {
	for _, key := range keys {
		var runs []ledger.Run
		if request.Folded {
			runs, err = l.History(key).FoldedRuns(request.From, request.To)
		} else {
			runs, err = l.Runs(key, request.From, request.To)
		}
		if err != nil {
			return nil, err
		}
		if len(runs) > 0 {
			found = append(found, DeviceRuns{Key: key, Runs: runs})
		}
	}
	return found, nil
}
