package main

import (
	"bufio"
	"bytes"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// What fillstore writes.
const (
	backlogDays     = 6
	backlogMeters   = 200
	backlogInterval = 10 * time.Second
	backlogSlots    = backlogDays * 8640
	backlogReadings = backlogSlots * backlogMeters
	sampledMeter    = "m-100"
)

var backlogStart = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// sink takes InfluxDB's writes and ticks them off. A real server would be what is measured.
type sink struct {
	down    atomic.Bool
	arrived atomic.Int64 // of the backlog

	mu               sync.Mutex
	has              []bool
	energy           map[int64]float64 // of sampledMeter, by slot
	live, unexpected int
	latest           time.Duration // from a live slot to its arrival
}

func newSink() *sink {
	return &sink{has: make([]bool, backlogReadings), energy: map[int64]float64{}}
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := bufio.NewScanner(r.Body)
	for lines.Scan() {
		if !s.take(lines.Bytes()) {
			s.unexpected++
		}
	}
	if lines.Err() != nil {
		s.unexpected++
	}
	w.WriteHeader(http.StatusNoContent)
}

// take relies on each reading being one line: its values, or the anomaly of a failed poll.
func (s *sink) take(line []byte) (expected bool) {
	ns, err := strconv.ParseInt(string(line[bytes.LastIndexByte(line, ' ')+1:]), 10, 64)
	if err != nil {
		return false
	}
	if bytes.HasPrefix(line, []byte("live,")) {
		s.live, s.latest = s.live+1, max(s.latest, time.Since(time.Unix(0, ns)))
		return true
	}
	device := column(line, "device=")
	meter, err := strconv.Atoi(string(bytes.TrimPrefix(device, []byte("m-"))))
	since := time.Unix(0, ns).Sub(backlogStart)
	i := int(since/backlogInterval)*backlogMeters + meter - 1
	if err != nil || meter < 1 || meter > backlogMeters || since%backlogInterval != 0 || i < 0 || i >= len(s.has) || s.has[i] {
		return false
	}
	s.has[i] = true
	s.arrived.Add(1)
	if string(device) == sampledMeter {
		s.energy[ns], _ = strconv.ParseFloat(string(column(line, "energy=")), 64) // 0 for a failed poll
	}
	return true
}

func column(line []byte, name string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(name))
	return rest[:max(0, bytes.IndexAny(rest, ", "))]
}
