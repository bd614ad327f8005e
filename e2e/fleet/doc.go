// Package fleet tests real fleets under faults: three etcd nodes, the built programs, and partitions through relays.
// It has only tests, and they need Linux. The rig is internal/testing/fleetrig.
package fleet
