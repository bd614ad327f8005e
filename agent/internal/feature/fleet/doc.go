// Package fleet shares a site's links among several agents, through etcd. It is the
// only package that talks to etcd. docs/fleet.md gives the rules and the keys.
//
// A link changes owner in three steps:
//
//  1. Every member watches etcd and works out the same even shares (assign.go), and
//     from them its own moves (moves.go). These decisions are pure.
//  2. The old owner stops polling the link, closes it, and marks its claim in etcd as
//     released. The new owner then writes its own claim (rebalance.go).
//  3. The new owner starts polling, and records an outage for the slots that nobody
//     polled in between (local_take.go; local_release.go is the old owner's side).
//
// Members also send each other a pulse (pulse.go, pulser.go). By it a member without a lease keeps its
// links, or is fenced off from them (pulse_state.go, fence.go), and without_etcd.go acts on that.
//
// recorder.go stores those outages, and those for the slots of a lost store, which tenure.go lets it find.
// remembered.go has what outlasts a wiped etcd.
//
// A pin (pins.go), or a member that cannot reach a link (reach.go), overrides the even shares.
//
// The engine uses [Owner] for a running agent, and [Offline] for a command.
package fleet
