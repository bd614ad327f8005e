// Package history keeps every store of a fleet on two members, so that its history survives either of them.
// docs/fleet-history.md gives the rules. Package copies has the copy itself, and its transfer.
//
// There is no registry, and nothing here uses etcd. Each member's [Keeper] asks the others which stores they have
// (survey.go), works out from their answers who should have which (policy.go, which is pure), and pulls its own part
// (pull.go). It raises an alert for a store that stays in one place (alerts.go), and has its own store copied to the
// end before it stops (handover.go).
//
// The commands are in status.go, forget.go and merge.go.
package history
