package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// errUnowned is for a link that is on its way from one member to another.
var errUnowned = errors.New("no member holds the link at the moment")

// Offline is the fleet as a command sees it on a member whose agent is not running.
// It implements ownership.Links, and asks etcd only when it is first used.
type Offline struct {
	fleet    *config.Fleet
	settings config.Agent
	// pins has the member of each link that is pinned.
	pins map[string]string

	mu       sync.Mutex
	view     *view
	trouble  string
	loadedAt time.Time

	leaseless leaselessMembers
}

// NewOffline returns the fleet of a pipeline with these [fleet] and [agent] tables, and these pins by link.
func NewOffline(fleet *config.Fleet, settings config.Agent, pins map[string]string) *Offline {
	return &Offline{fleet: fleet, settings: settings, pins: pins}
}

// Holder returns the member through which a command reaches a link, or "" if nobody can have it open.
func (o *Offline) Holder(link string) (string, error) {
	v, trouble := o.cachedView()
	holder, known := v.holder(link)
	if holder == "" {
		holder = o.leaseless.poller(link, v, o.fleet.Member, o.Peers())
	}
	switch {
	case holder != "" && holder != o.fleet.Member:
		return holder, nil
	case o.pins[link] == o.fleet.Member:
		return "", nil
	case o.pins[link] != "":
		return o.pins[link], nil
	case trouble != "":
		return "", fmt.Errorf("another member may have the link open, and etcd cannot say: %s", trouble)
	}
	anotherRuns := slices.ContainsFunc(v.members(), func(name string) bool { return name != o.fleet.Member && v.isAlive(name) })
	if known && anotherRuns {
		return "", errUnowned
	}
	return "", nil
}

// Holds is always true, since a command gives up no link that [Offline.Holder] has let it use.
func (o *Offline) Holds(string) bool { return true }

// Peers returns the members. Without etcd, they are those that the agent last knew of.
func (o *Offline) Peers() peer.Group {
	return client{members: o, site: o.settings.Site, token: func() string { return o.settings.Access.Token }}
}

func (o *Offline) roster() peer.Roster {
	v, trouble := o.cachedView()
	return peer.Roster{Site: o.settings.Site, Self: o.fleet.Member, Trouble: trouble, Peers: v.peers()}
}

func (o *Offline) contactOf(member string) (contact, bool) {
	v, _ := o.cachedView()
	c, ok := v.cards[member]
	return c.contact, ok
}

// cachedView returns a view that is no older than a lease, and why etcd could not give it, if so.
func (o *Offline) cachedView() (v *view, trouble string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.loadedAt) < leaseTTL {
		return o.view, o.trouble
	}
	err := withView(o.fleet, o.settings.Site, func(_ *etcd, v *view) error {
		// If etcd has been wiped, only the saved state knows the members. It is no help if it cannot be read.
		saved, _ := loadSavedState(o.settings.DataDir)
		saved.repairsOf(v).applyTo(v)
		o.view = v
		o.trouble = ""
		return nil
	})
	if err != nil {
		// If the saved state cannot be read, no members are listed. The trouble already tells the user that there may
		// be some.
		saved, _ := loadSavedState(o.settings.DataDir)
		o.view = saved.view()
		o.trouble = err.Error()
	}
	o.loadedAt = time.Now()
	return o.view, o.trouble
}

// withView connects to etcd without joining the fleet, and calls use with what it holds.
func withView(fleet *config.Fleet, site string, use func(*etcd, *view) error) error {
	e := newEtcd(fleet, site)
	defer e.close()
	v, _, err := e.loadView(context.Background())
	if err != nil {
		return err
	}
	return use(e, v)
}

// Forget takes a member that has gone for good out of the fleet.
func Forget(fleet *config.Fleet, site, member string) error {
	return withView(fleet, site, func(e *etcd, v *view) error {
		peers := v.peers()
		i := slices.IndexFunc(peers, func(p peer.Peer) bool { return p.Name == member })
		if i < 0 {
			return fmt.Errorf("the fleet has no member %q; `rollcall status` lists them", member)
		}
		// A running member takes the links at once, but for those that are pinned or have left the pipeline.
		if peers[i].Links > 0 && len(v.alive) == 0 {
			return fmt.Errorf("no other member has taken the links of %s yet; start one first", member)
		}

		ifNotRunning := e.ifUnchanged(aliveKeys+member, 0)
		response, err := e.commit(context.Background(), ifNotRunning,
			e.deleteOp(cardKeys+member), e.deleteOp(progressKeys+member), e.deleteOp(commandKeys+member),
			e.putOp(forgottenKeys+member, v.cards[member].Joined))
		if err != nil {
			return err
		}
		if !response.Succeeded {
			return fmt.Errorf("%s is running; stop it first", member)
		}
		return nil
	})
}
