package engine

import (
	"context"
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/history"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

// keeping is a [history.Keeper] with the copies that it works on, and their goroutines.
type keeping struct {
	*stage
	copies *copies.Set
	keeper *history.Keeper
}

// openKeeping opens the copies of other members' stores, and starts nothing.
func (a *Agent) openKeeping() (*keeping, error) {
	c := a.Pipeline().Config
	// An agent that has left its fleet keeps its name, since the id of its store depends on that.
	own, err := copies.Own(c.Agent.DataDir)
	if err != nil {
		return nil, err
	}
	if c.Fleet != nil {
		own.Member = c.Fleet.Member
	}
	summaries := summary.ForCopiesWith(func(r *store.Reader) (*summary.Coarsener, error) { return coarsenerOf(a, r) })
	set, err := copies.Open(a.Store, copies.Options{Member: own.Member, Summaries: summaries})
	if err != nil {
		return nil, err
	}
	keeper := history.NewKeeper(history.Options{
		DataDir: c.Agent.DataDir,
		Copies:  set,
		Peers:   a.Devices.Links.Peers(),
		Alerts:  a.Alerts,
		Log:     a.Log,
	})
	return &keeping{stage: newStage(context.Background()), copies: set, keeper: keeper}, nil
}

func (k *keeping) close() error {
	k.stop()
	return k.copies.Close()
}

// Keeper returns what keeps the copies of a running member of a fleet. It is nil for any other agent.
func (a *Agent) Keeper() *history.Keeper {
	if a.keeping == nil {
		return nil
	}
	return a.keeping.keeper
}

// Merge takes a stopped data folder's stores into this agent's copies. An agent that has no [Agent.Keeper] opens its
// copies only for that time.
func (a *Agent) Merge(ctx context.Context, dir string, report func(done, total int64)) ([]history.MergedStore, error) {
	a.merging.Lock()
	defer a.merging.Unlock()
	request := history.MergeRequest{
		Dir:       dir,
		Site:      a.Pipeline().Config.Agent.Site,
		Summaries: summary.ForCopies,
		Report:    report,
	}
	if a.keeping != nil {
		return a.keeping.keeper.Merge(ctx, request)
	}

	k, err := a.openKeeping()
	if err != nil {
		return nil, err
	}
	k.start(k.copies.Run)
	merged, err := k.keeper.Merge(ctx, request)
	return merged, errors.Join(err, k.close())
}

// HandOverHistory waits briefly until another member has all that this one has stored. Call it after [Daemon.Stop],
// while the peers can still fetch from the store.
func (d *Daemon) HandOverHistory() {
	if keeper := d.Agent.Keeper(); keeper != nil {
		keeper.HandOver(context.Background())
	}
}

// CloseHistory stops keeping copies. Call it when no peer's call is answered any more, and before the store is closed.
func (d *Daemon) CloseHistory() error {
	if d.Agent.keeping == nil {
		return nil
	}
	return d.Agent.keeping.close()
}
