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

// The wrong values that are planted in the first device, for the checks to find.
const (
	jumpRegister       = 4 // carbon dioxide, which is at most about 950
	jumpValue          = 1900
	outOfRangeRegister = 5
	outOfRangeValue    = 60000
)

// slotState is what has arrived for one device's slot.
type slotState uint8

const (
	slotMissing slotState = iota
	slotDelivered
	// slotDoubted is for a slot with a value that is not Good, such as one that a check did not get to.
	slotDoubted
)

// costSink stands in for InfluxDB for any collector, and records which device has a line in which second.
type costSink struct {
	devices []*plant.Device
	points  []string

	mu       sync.Mutex
	received map[int64][]slotState // by second, then by device
	lines    int
	wrong    int
	// Once wrong values are planted, the first device's values are no longer compared, and its anomalies are expected.
	planted, foundJump, foundOutOfRange bool
}

func newCostSink(devices []*plant.Device, points []string) *costSink {
	return &costSink{devices: devices, points: points, received: map[int64][]slotState{}}
}

// plantWrongValues makes one of the first device's values jump, and puts another out of range.
func (s *costSink) plantWrongValues() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.planted = true
	s.devices[0].Pin(plant.Holding, jumpRegister, jumpValue)
	s.devices[0].Pin(plant.Holding, outOfRangeRegister, outOfRangeValue)
}

// foundPlanted reports whether both planted values have arrived as anomalies.
func (s *costSink) foundPlanted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.foundJump && s.foundOutOfRange
}

func (s *costSink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines := bufio.NewScanner(r.Body)
	lines.Buffer(make([]byte, bufio.MaxScanTokenSize), 0)
	for lines.Scan() {
		line := lines.Bytes()
		correct := true
		switch {
		case bytes.HasPrefix(line, []byte("env,")):
			correct = s.recordValues(line)
		case bytes.HasPrefix(line, []byte("anomalies,")):
			correct = s.recordAnomaly(line)
		}
		if !correct {
			s.wrong++
		}
	}
	w.WriteHeader(http.StatusNoContent)
}

// slotOf returns the index of a line's device, and its time.
func (s *costSink) slotOf(line []byte) (device int, at time.Time, ok bool) {
	nanos, err := lineTimestamp(line)
	if err != nil {
		return 0, time.Time{}, false
	}
	_, digits, _ := bytes.Cut(valueAfter(line, "device="), []byte("-"))
	number, err := strconv.Atoi(string(digits))
	if err != nil || number < 1 || number > len(s.devices) {
		return 0, time.Time{}, false
	}
	return number - 1, time.Unix(0, nanos), true
}

// raise sets a slot's state, unless it has a higher one.
func (s *costSink) raise(device int, at time.Time, state slotState) {
	second := at.Unix()
	if s.received[second] == nil {
		s.received[second] = make([]slotState, len(s.devices))
	}
	s.received[second][device] = max(s.received[second][device], state)
}

func (s *costSink) recordAnomaly(line []byte) (correct bool) {
	device, at, ok := s.slotOf(line)
	if !ok {
		return false
	}

	isPlanted := s.planted && device == 0
	quality := string(valueAfter(line, "quality="))
	switch {
	case isPlanted && quality == `"UncertainSensorNotAccurate"`:
		s.foundJump = true
	case isPlanted && quality == `"UncertainEngineeringUnitsExceeded"`:
		s.foundOutOfRange = true
	default:
		s.raise(device, at, slotDoubted)
	}
	return true
}

func (s *costSink) recordValues(line []byte) (correct bool) {
	device, at, ok := s.slotOf(line)
	if !ok {
		return false
	}

	s.raise(device, at, slotDelivered)
	s.lines++
	if s.lines%checkEvery != 0 || (s.planted && device == 0) {
		return true
	}

	// A late poll has a later second's values, and Telegraf rounds its times up too.
	for late := -time.Second; late <= 3*time.Second; late += time.Second {
		if s.matchesDevice(line, s.devices[device], at.Add(late)) {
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

// count returns the number of slots in [from, to) that have their line, and no value in doubt.
func (s *costSink) count(from, to time.Time) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for second := from.Unix(); second < to.Unix(); second++ {
		for _, state := range s.received[second] {
			if state == slotDelivered {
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
