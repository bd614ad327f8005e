// Package fleet is the fault suite's storm for a fleet, and its rolling upgrade. Both are tests, and need Linux.
// See docs/faults.md.
//
// Start reading at storm_test.go. The faults are in faults_test.go, and what must hold afterwards is in check_test.go.
package fleet
