//go:build linux

package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	journalTimeLayout = "15:04:05.000"
	maxProblems       = 20
)

// totals is what a storm did, and what it found wrong while it ran.
type totals struct {
	kills int
	// counts says how often each kind of fault came.
	counts map[string]int
	// problems are the broken promises that the stored records do not show.
	problems []string
	// longestFreeze is the longest time that the agent took to replace a frozen plugin.
	longestFreeze time.Duration
}

// journal keeps the totals, and logs each fault with its time. It is safe for concurrent use.
type journal struct {
	mu     sync.Mutex
	log    io.Writer
	totals totals
}

func newJournal(log io.Writer) *journal {
	return &journal{log: log, totals: totals{counts: map[string]int{}}}
}

func (j *journal) addFault(description string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.totals.counts[description]++
	fmt.Fprintln(j.log, time.Now().UTC().Format(journalTimeLayout), description)
}

func (j *journal) addKill(victim string) {
	j.addFault("kill -9 of " + victim)

	j.mu.Lock()
	defer j.mu.Unlock()
	j.totals.kills++
}

func (j *journal) addFreeze(length time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.totals.longestFreeze = max(j.totals.longestFreeze, length)
}

func (j *journal) addProblem(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.totals.problems) < maxProblems {
		now := time.Now().UTC().Format(journalTimeLayout)
		j.totals.problems = append(j.totals.problems, now+" "+fmt.Sprintf(format, args...))
	}
}

func (j *journal) setCount(description string, count int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.totals.counts[description] = count
}

// snapshot returns a copy of the totals so far.
func (j *journal) snapshot() totals {
	j.mu.Lock()
	defer j.mu.Unlock()
	copied := j.totals
	copied.counts = maps.Clone(copied.counts)
	copied.problems = slices.Clone(copied.problems)
	return copied
}
