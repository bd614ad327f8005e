package remote

import (
	"context"
	"fmt"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// Stores is every store but this agent's own: those of its peers, and the former ones.
type Stores struct {
	Peers   peer.Group
	DataDir string
	// CopyEnds should be the same for all of an agent's calls.
	CopyEnds *CopyEnds
}

// Exist reports whether there is any. It asks nobody.
func (s Stores) Exist() bool { return peer.HasOtherStores(s.Peers.Roster(), s.DataDir) }

// find waits for the members that have lost their lease only if all are required.
func (s Stores) find(ctx context.Context, requireAll bool) *peer.Stores {
	var skipped peer.Unreachable
	for _, member := range s.Peers.Roster().Others() {
		if !member.Alive && !requireAll {
			skipped = append(skipped, peer.Absent{Member: member.Name, Reason: "it is not running"})
		}
	}
	return peer.FindStoresSkipping(ctx, s.Peers, s.DataDir, skipped)
}

func checkAllAnswered(stores *peer.Stores) error {
	unreachable := stores.Unreachable()
	if len(unreachable) == 0 {
		return nil
	}
	absent := unreachable[0]
	if absent.Former {
		return fmt.Errorf("a former store of %s may have values for these slots, and %s", absent.Member, absent.Reason)
	}
	return fmt.Errorf("the member %s may have values for these slots, and cannot be reached (%s); "+
		"start it, or see `rollcall fleet forget`", absent.Member, absent.Reason)
}
