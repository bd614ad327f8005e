// Command torture runs a seeded storm of faults against the real programs and
// databases, and exits 1 if a promise is broken. See docs/faults.md.
//
// Start reading at run in storm.go. The faults are in the files named fault_*.go,
// and the rules that the stored records must obey are in internal/check.
package main
