package remote

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// CallRuns is the name of the call that takes a [RunsRequest].
const CallRuns = "runs"

// maxKeys keeps a request within the size that the API takes. A request about more devices asks about all.
const maxKeys = 50

// RunsRequest asks which slots of a period a member has records for. With no keys, it asks about every device.
type RunsRequest struct {
	Keys []ledger.Key
	From time.Time
	To   time.Time
}

// DeviceRuns is one device's part of the answer to a [RunsRequest].
type DeviceRuns struct {
	Key  ledger.Key
	Runs []ledger.Run
}

// Runs returns what the other members' ledgers have for some devices. With requireAll, it
// fails unless every member answers. Otherwise it makes do with those that do.
func Runs(ctx context.Context, group peer.Group, request RunsRequest, requireAll bool) (map[ledger.Key][]ledger.Run, error) {
	members := group.Roster().Others()
	if !requireAll {
		members = slices.DeleteFunc(members, func(p peer.Peer) bool { return !p.Alive })
	}
	if len(request.Keys) > maxKeys {
		request.Keys = nil
	}
	answers, unreachable := peer.AskEach[[]DeviceRuns](ctx, group, members, CallRuns, request)
	if requireAll && len(unreachable) > 0 {
		absent := unreachable[0]
		return nil, fmt.Errorf("the member %s may have values for these slots, and cannot be reached (%s); start it, or see `rollcall fleet forget`",
			absent.Member, absent.Reason)
	}

	runs := map[ledger.Key][]ledger.Run{}
	for _, answer := range answers {
		for _, device := range answer {
			runs[device.Key] = append(runs[device.Key], device.Runs...)
		}
	}
	return runs, nil
}

// AnswerRuns answers a request from this agent's ledger.
func AnswerRuns(l *ledger.Ledger, request RunsRequest) ([]DeviceRuns, error) {
	keys := request.Keys
	if len(keys) == 0 {
		keys = l.Keys()
	}
	var answer []DeviceRuns
	for _, key := range keys {
		runs, err := l.Runs(key, request.From, request.To)
		if err != nil {
			return nil, err
		}
		if len(runs) > 0 {
			answer = append(answer, DeviceRuns{Key: key, Runs: slices.Clone(runs)})
		}
	}
	return answer, nil
}
