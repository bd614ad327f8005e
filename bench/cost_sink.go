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

// tally takes InfluxDB's writes from any collector, and notes which device has a line in which second.
type tally struct {
	devices []*plant.Device
	points  []string

	mu    sync.Mutex
	has   map[int64][]bool // by second, then by device
	lines int
	wrong int
}

func (t *tally) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		if line := lines.Bytes(); bytes.HasPrefix(line, []byte("env,")) && !t.take(line) {
			t.wrong++
		}
	}
	w.WriteHeader(http.StatusNoContent)
}

// take checks the values of one line in 61, to leave the cores to the collector.
func (t *tally) take(line []byte) (right bool) {
	ns, err := strconv.ParseInt(string(line[bytes.LastIndexByte(line, ' ')+1:]), 10, 64)
	number, _ := strconv.Atoi(string(column(line, "device=th-")))
	if err != nil || number < 1 || number > len(t.devices) {
		return false
	}
	at := time.Unix(0, ns)
	if t.has[at.Unix()] == nil {
		t.has[at.Unix()] = make([]bool, len(t.devices))
	}
	t.has[at.Unix()][number-1] = true
	t.lines++
	if t.lines%61 != 0 {
		return true
	}
	// A late poll has a later second's values, and Telegraf rounds its times up too.
	for late := -time.Second; late <= 3*time.Second; late += time.Second {
		if t.agrees(line, t.devices[number-1], at.Add(late)) {
			return true
		}
	}
	return false
}

func (t *tally) agrees(line []byte, d *plant.Device, at time.Time) bool {
	for _, name := range t.points {
		got, err := strconv.ParseFloat(string(bytes.TrimSuffix(column(line, name+"="), []byte("i"))), 64)
		if err != nil || math.Abs(got-d.Value(name, at)) > 1e-9 {
			return false
		}
	}
	return true
}

// count returns the number of slots in [from, to) that have their line.
func (t *tally) count(from, to time.Time) (n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for second := from.Unix(); second < to.Unix(); second++ {
		for _, has := range t.has[second] {
			if has {
				n++
			}
		}
	}
	return n
}

// wholeFrom returns the first second in [from, to) in which every device has its line, or to.
func (t *tally) wholeFrom(from, to time.Time) time.Time {
	for from = from.Truncate(time.Second); from.Before(to) && t.count(from, from.Add(time.Second)) < len(t.devices); {
		from = from.Add(time.Second)
	}
	return from
}
