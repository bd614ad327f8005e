package main

import (
	"bufio"
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/rig"
)

// These describe the store that agent/benchdata writes.
const (
	backlogDays     = 6
	backlogMeters   = 200
	backlogInterval = 10 * time.Second
	backlogSlots    = backlogDays * 8640
	backlogReadings = backlogSlots * backlogMeters
	sampledMeter    = "m-100"
)

var backlogStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// backlogSink stands in for InfluxDB, and records which readings arrive.
// A real server would be slower than the agent, and so would be what is measured.
type backlogSink struct {
	down    atomic.Bool
	arrived atomic.Int64 // readings of the backlog

	mu       sync.Mutex
	received []bool            // by slot, and then by meter
	energy   map[int64]float64 // of sampledMeter, by slot
	counts   sinkCounts
}

// sinkCounts describes the lines that are not of the backlog.
type sinkCounts struct {
	live, unexpected int
	longestDelay     time.Duration // from a live slot to its arrival
}

func newBacklogSink() *backlogSink {
	return &backlogSink{received: make([]bool, backlogReadings), energy: map[int64]float64{}}
}

func (s *backlogSink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	lines := bufio.NewScanner(r.Body)
	for lines.Scan() {
		expected := s.record(lines.Bytes())
		if !expected {
			s.counts.unexpected++
		}
	}
	if lines.Err() != nil {
		s.counts.unexpected++
	}
	w.WriteHeader(http.StatusNoContent)
}

// record relies on each reading being one line: its values, or the anomaly of a failed poll.
func (s *backlogSink) record(line []byte) (expected bool) {
	nanos, err := lineTimestamp(line)
	if err != nil {
		return false
	}
	slot := time.Unix(0, nanos)
	if bytes.HasPrefix(line, []byte("live,")) {
		s.counts.live++
		s.counts.longestDelay = max(s.counts.longestDelay, time.Since(slot))
		return true
	}

	device := valueAfter(line, "device=")
	index, ok := backlogIndex(device, slot)
	if !ok || s.received[index] {
		return false
	}
	s.received[index] = true
	s.arrived.Add(1)

	if string(device) == sampledMeter {
		s.energy[nanos], _ = strconv.ParseFloat(string(valueAfter(line, "energy=")), 64) // 0 for a failed poll
	}
	return true
}

// backlogIndex returns the position of a reading in the backlog, if it is part of it.
func backlogIndex(device []byte, slot time.Time) (int, bool) {
	meter, err := strconv.Atoi(string(bytes.TrimPrefix(device, []byte("m-"))))
	if err != nil || meter < 1 || meter > backlogMeters {
		return 0, false
	}
	elapsed := slot.Sub(backlogStart)
	if elapsed%backlogInterval != 0 {
		return 0, false
	}
	index := int(elapsed/backlogInterval)*backlogMeters + meter - 1
	return index, index >= 0 && index < backlogReadings
}

func (s *backlogSink) snapshot() sinkCounts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// countDiffering returns how many of sampledMeter's stored readings arrived with another value.
func (s *backlogSink) countDiffering(stored []rig.Line) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	differing := 0
	for _, line := range stored {
		energy, _ := line.Values["energy"].(float64) // 0 for a failed poll
		if energy != s.energy[line.Slot.UnixNano()] {
			differing++
		}
	}
	return differing
}
