// Package ownership says which of a pipeline's devices this agent polls.
//
// The unit of ownership is the link, since a link takes one connection at a time.
// An agent that runs alone owns every link, and [Lone] says so. Package fleet has
// the other [Owner], which shares the links among several agents. The engine picks
// one at its start, and nothing else needs to know which.
package ownership

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// Links says who may use a link. A command needs this even when no agent is running.
type Links interface {
	// Holder returns the other agent that has a link open, or "" if this one may use it.
	// It fails if nobody may use the link just now.
	Holder(link string) (member string, err error)
	// Holds reports whether the link is still this agent's. A link that has been
	// borrowed from the poller can be given up before the loan begins.
	Holds(link string) bool
	// Peers returns the agents that hold, or have held, the other links.
	Peers() peer.Group
}

// Owner decides which devices a running agent polls, and keeps the store's roll in step.
type Owner interface {
	Links
	// Begin starts the store's roll, and returns the devices to poll from the start, with their first slots.
	Begin(inputs Inputs) ([]poll.Device, error)
	// Run takes links and gives them up until ctx ends.
	Run(ctx context.Context)
	// Reload changes over to the next inputs. It calls apply with the part of the change
	// that concerns the devices which this agent polls, and fails only if apply does.
	Reload(next Inputs, change Change, apply func(Change) (Applied, error)) error
	// Filter takes out those of the poller's records that cannot be stored now.
	Filter(records *frame.Frame)
	// Lapses returns the outages that Filter holds back.
	Lapses() []gaps.Lapse
	// Gate returns what the poller must ask before each poll, or nil if it may always poll.
	Gate() poll.Gate
	// Answer takes a call that another agent's Owner has made.
	Answer(ctx context.Context, call Call) (any, error)
}

// CallOwner is the name under which a peer calls [Owner.Answer].
const CallOwner = "owner"

// Call is a request from one agent's [Owner] to another's.
type Call struct {
	Name     string          `json:"name"`
	Question json.RawMessage `json:"question"`
}

// Inputs is the polled part of a pipeline.
type Inputs struct {
	Devices []Device
	// Digest is equal among pipelines whose polled inputs are equal.
	Digest string
	// LinksByName has the links that alerts know by another name.
	LinksByName map[string]string
}

// Device is a device of the pipeline, whoever polls it.
type Device struct {
	poll.Device
	// Lead is how long the device needs to be prepared for a slot.
	Lead time.Duration
	// MatchesAnswers says that its values are right even while another agent polls its link.
	MatchesAnswers bool
	// KeepsLog says that backfill can fill its gaps.
	KeepsLog bool
	Pin      Pin
}

// Pin says which member of a fleet polls a link. With the zero value, any may.
type Pin struct {
	Member string
	// Local says that the link is part of that member's machine, so that no other can ever have it open.
	Local bool
}

// Change lists the devices that a reload adds and removes. One that has changed is in both lists.
type Change struct {
	Added   []Device
	Removed []Device
}

// Applied says when a [Change] took effect.
type Applied struct {
	// Instant divides the removed devices' slots from the added ones'.
	Instant time.Time
	// FirstSlots has the first slot of each added device, by its ID.
	FirstSlots map[int]time.Time
}

// LinkOf returns the name under which a device's link is owned. A device
// whose plugin names no link has one of its own.
func LinkOf(d poll.Device) string {
	return cmp.Or(d.Link, d.Source.Input+"/"+d.Source.Device)
}
