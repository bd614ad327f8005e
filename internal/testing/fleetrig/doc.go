// Package fleetrig runs a real fleet on this machine: three etcd nodes, members, and simulated meters.
// Everything that a member calls is behind a relay, so any member can be cut off from any part. It needs Linux.
//
//	f := fleetrig.New(t, fleetrig.Config{Bin: bin, Members: 2, Meters: 4, Gateways: 2})
//	f.Start()
//	a := f.Members[0]
//
//	from := f.NextSlot()
//	a.CutFromEtcd(relay.Silent)
//	to := f.AwaitSlots(10)
//	a.Heal()
//
//	f.RequireAllGood(a, from, to)
//	f.RequireRightValues()
//
// Start reading at [New]. A failure of the rig itself fails the test, so only the test's goroutine may use it.
package fleetrig
