// Package peer is how an agent asks the other agents that share its pipeline.
//
// Code that needs their records takes a [Group] and asks whoever is in it. The
// group of a lone agent, [Alone], is empty, so the same code serves with and
// without a fleet.
package peer

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
)

// Route is the path at which an agent takes the calls of its peers.
const Route = "/api/v1/fleet"

// Group is a way to the other agents.
type Group interface {
	Roster() Roster
	Call(ctx context.Context, call Call) (json.RawMessage, error)
}

// Call is a request to one member.
type Call struct {
	Site     string          `json:"site"`
	Member   string          `json:"member"`
	Name     string          `json:"name"`
	Question json.RawMessage `json:"question"`
	// Store, unless it is "", has the member answer from its copy of that store, and not from its own.
	Store string `json:"store,omitempty"`
}

// Roster lists the members as one of them last saw them. A lone agent's is empty.
type Roster struct {
	Site string
	Self string
	// Trouble is why the list cannot be kept up to date, or "" if it can.
	Trouble string
	// Peers includes the member itself.
	Peers []Peer
}

// IsEmpty reports whether the roster names no member, not even this agent.
func (r Roster) IsEmpty() bool { return r.Self == "" && len(r.Peers) == 0 }

// MayHaveOthers reports whether another agent can hold records or poll devices. A list that
// cannot be kept up to date may lack such an agent.
func (r Roster) MayHaveOthers() bool { return len(r.Others()) > 0 || r.Trouble != "" }

// AreMembersUnknown reports whether the agent is in a fleet and has never learned who else is, as when it starts on an
// empty disk without etcd.
func (r Roster) AreMembersUnknown() bool { return r.Trouble != "" && len(r.Peers) == 0 }

// Others returns the members other than this one.
func (r Roster) Others() []Peer {
	return slices.DeleteFunc(slices.Clone(r.Peers), func(p Peer) bool { return p.Name == r.Self })
}

// Peer is a member as the others see it.
type Peer struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	// Inputs is a fingerprint of the member's polled inputs, for comparing their configurations.
	Inputs string `json:"inputs"`
	Alive  bool   `json:"alive"`
	// Links counts the links that it holds.
	Links int `json:"links"`
}

// ErrNotMember is the answer to a call for an agent that is not in the group.
var ErrNotMember = errors.New("it is not a member")

// Alone is the [Group] of an agent that shares its pipeline with no other.
type Alone struct{}

// Roster returns an empty roster.
func (Alone) Roster() Roster { return Roster{} }

// Call fails, since there is nobody to call.
func (Alone) Call(context.Context, Call) (json.RawMessage, error) { return nil, ErrNotMember }
