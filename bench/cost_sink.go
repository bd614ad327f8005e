package main

import (
	"bufio"
	"bytes"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/sim/plant"
)

// checkEvery is how many lines arrive for each whose values are checked.
// Checking all of them would take CPU away from the collector.
const checkEvery = 61

// costSink stands in for InfluxDB for any collector, and records which device has a line in which second.
type costSink struct {
	devices []*plant.Device
	points  []string

	mu       sync.Mutex
	received map[int64][]bool // by second, then by device
	lines    int
	wrong    int
}

func newCostSink(devices []*plant.Device, points []string) *costSink {
	return &costSink{devices: devices, points: points, received: map[int64][]bool{}}
}

func (s *costSink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := bufio.NewScanner(r.Body)
	for lines.Scan() {
		line := lines.Bytes()
		if !bytes.HasPrefix(line, []byte("env,")) {
			continue
		}
		correct := s.record(line)
		if !correct {
			s.wrong++
		}
	}
	w.WriteHeader(http.StatusNoContent)
}

func (s *costSink) record(line []byte) (correct bool) {
	nanos, err := lineTimestamp(line)
	if err != nil {
		return false
	}
	number, err := strconv.Atoi(string(valueAfter(line, "device=th-")))
	if err != nil || number < 1 || number > len(s.devices) {
		return false
	}

	at := time.Unix(0, nanos)
	second := at.Unix()
	if s.received[second] == nil {
		s.received[second] = make([]bool, len(s.devices))
	}
	s.received[second][number-1] = true
	s.lines++
	if s.lines%checkEvery != 0 {
		return true
	}

	// A late poll has a later second's values, and Telegraf rounds its times up too.
	for late := -time.Second; late <= 3*time.Second; late += time.Second {
		if s.matchesDevice(line, s.devices[number-1], at.Add(late)) {
			return true
		}
	}
	return false
}

// matchesDevice reports whether a line has the values that the device had at a time.
func (s *costSink) matchesDevice(line []byte, device *plant.Device, at time.Time) bool {
	const tolerance = 1e-9
	for _, point := range s.points {
		text := bytes.TrimSuffix(valueAfter(line, point+"="), []byte("i"))
		got, err := strconv.ParseFloat(string(text), 64)
		if err != nil || math.Abs(got-device.Value(point, at)) > tolerance {
			return false
		}
	}
	return true
}

// count returns the number of slots in [from, to) that have their line.
func (s *costSink) count(from, to time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for second := from.Unix(); second < to.Unix(); second++ {
		for _, received := range s.received[second] {
			if received {
				count++
			}
		}
	}
	return count
}

// firstCompleteSecond returns the first second in [from, to) in which every device has its line, or to.
func (s *costSink) firstCompleteSecond(from, to time.Time) time.Time {
	for second := from.Truncate(time.Second); second.Before(to); second = second.Add(time.Second) {
		if s.count(second, second.Add(time.Second)) == len(s.devices) {
			return second
		}
	}
	return to
}
