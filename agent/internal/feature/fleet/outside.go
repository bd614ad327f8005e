package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
)

// glimpse is the [Sight] of a command on a member whose agent is not running.
// Without etcd it has the members that the agent last knew of.
type glimpse struct {
	Fleet *config.Fleet
	Agent config.Agent

	mu      sync.Mutex
	view    *View
	trouble string
	looked  time.Time
}

func (g *glimpse) look() (*View, string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.looked) < lease {
		return g.view, g.trouble
	}
	err := visit(g.Fleet, g.Agent.Site, func(_ *etcd, v *View) error {
		g.view = v
		g.trouble = ""
		return nil
	})
	if err != nil {
		m, _ := recall(g.Agent.DataDir) // the trouble says that the members may be others
		g.view = m.view()
		g.trouble = err.Error()
	}
	g.looked = time.Now()
	return g.view, g.trouble
}

// Roster implements [Sight].
func (g *glimpse) Roster() Roster {
	v, trouble := g.look()
	return Roster{g.Agent.Site, g.Fleet.Member, trouble, v.peers()}
}

// Holder implements [Sight].
func (g *glimpse) Holder(link string) (member string, known bool) {
	v, _ := g.look()
	return v.holder(link)
}

func visit(c *config.Fleet, site string, use func(*etcd, *View) error) error {
	e, err := dial(c, site)
	if err != nil {
		return err
	}
	defer e.Close()
	v, _, err := e.load(context.Background())
	if err != nil {
		return err
	}
	return use(e, v)
}

// Forget takes a member that has gone for good out of the fleet.
func Forget(c *config.Fleet, site, member string) error {
	return visit(c, site, func(e *etcd, v *View) error {
		peers := v.peers()
		switch at := slices.IndexFunc(peers, func(p Peer) bool { return p.Name == member }); {
		case at < 0:
			return fmt.Errorf("the fleet has no member %q; `rollcall status` lists them", member)
		case peers[at].Links > 0 && !peers[at].Alive:
			return fmt.Errorf("no other member has taken the links of %s yet; start one first", member)
		}
		answer, err := e.commit(context.Background(), e.unchanged(aliveKeys+member, 0),
			clientv3.OpDelete(e.prefix+cardKeys+member), clientv3.OpDelete(e.prefix+progressKeys+member))
		if err == nil && !answer.Succeeded {
			err = fmt.Errorf("%s is running; stop it first", member)
		}
		return err
	})
}

// Outside returns the client of a command on a member whose agent is not running.
func Outside(c *config.Fleet, agent config.Agent) *Client {
	return &Client{&glimpse{Fleet: c, Agent: agent}, func() string { return agent.Access.Token }}
}

// Via returns the member through which a command reaches a link while this
// one's agent is not running, or "" if nobody can have the link open.
func Via(s Sight, link string) (member string, err error) {
	roster := s.Roster()
	switch holder, known := s.Holder(link); {
	case roster.Trouble != "":
		return "", fmt.Errorf("another member may have the link open, and etcd cannot say: %s", roster.Trouble)
	case holder != "" && holder != roster.Self:
		return holder, nil
	case known && slices.ContainsFunc(roster.Others(), func(p Peer) bool { return p.Alive }):
		return "", ErrAdrift
	}
	return "", nil
}

// ErrAdrift is for a link between two members.
var ErrAdrift = errors.New("no member holds the link at the moment")
