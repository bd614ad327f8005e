// Package fleet shares a site's links among several agents, through etcd. It is the only package that talks to etcd.
// docs/fleet.md gives the rules. The engine uses [Owner] for a running agent, and [Offline] for a command.
//
// # Who polls a link
//
// A link changes owner in three steps:
//
//  1. Every member watches etcd (session*.go, view.go, keys.go) and works out the same even shares (assign.go), and
//     from them its own moves (moves.go). These decisions are pure.
//  2. The old owner stops polling the link, closes it, and marks its claim in etcd as released. The new owner then
//     writes its own claim (rebalance.go).
//  3. The new owner starts polling (local_take.go; local_release.go is the old owner's side).
//
// Three things override the even shares: a pin (pins.go), a member that cannot reach a link (reach.go), and one that
// does not claim its share (adoption.go).
//
// Members also send each other a pulse (pulse.go, pulser.go, over client.go). By it a member without a lease keeps its
// links, or is fenced off from them. pulse_state.go has the rules, and does no I/O. The poller asks fence.go before
// each poll, and without_etcd.go closes and resumes links as the fence demands.
//
// # Who accounts for a slot
//
// Each member measures how far it has stored its slots (progress.go), and tells that in its pulse. Whoever takes a link
// has recorder.go store an outage for the slots that nobody polled. Those that the member's own poller has missed wait
// in pending.go until etcd confirms that no other had them. tenure.go lets losses.go find the slots of a lost store,
// and remembered.go has what outlasts a wiped etcd. The alerts about the fleet itself are in alerts*.go.
//
// # Goroutines
//
// [Owner.Run] starts them all:
//
//   - member.runSessions follows etcd and rebalances. Each session has one more that renews the lease, and one that
//     measures etcd's size.
//   - pulser.run moves the fence's deadline, and has a sender for each other member. They stop last, after the goodbye.
//   - linkKeeper.run changes links without etcd, progressMeter.run measures, and member.watchAlerts raises alerts.
//   - prober.run has three: for silent links, for offers, and for the record of unreachable links.
//   - recorder.run stores outages.
//
// The API's goroutines call [Owner.Answer]. The poller's calls the gate and [Owner.Filter].
//
// # Locks
//
// Two are held across slow work, in this order: member.moving, for a rebalance, a change of links without etcd or a
// measurement; and localLinks.changing, while the poller's devices change. The lease, the pulses and the gate take
// neither, so a slow disk or a long reload pauses no link.
//
// The others guard only fields. pulses.mu may be held while localLinks.mu or a lock of [reach] is taken, and never
// together with member.mu.
package fleet
