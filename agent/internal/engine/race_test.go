//go:build race

package engine_test

// Under the race detector, the whole year takes four minutes.
func init() { daysInYear = 92 }
