package poll

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const never = 1000 * time.Hour

// steppedClock is the bubble's time plus an error that a test can change.
type steppedClock struct{ skew atomic.Int64 }

func (c *steppedClock) Now() time.Time {
	return time.Now().Add(time.Duration(c.skew.Load()))
}

func (c *steppedClock) Nap(t time.Time) time.Duration { return min(t.Sub(c.Now()), time.Second) }

// plant stands for an input plugin, in the time of a synctest bubble.
type plant struct {
	t       *testing.T
	clock   steppedClock
	start   time.Time
	devices []Device
	answers chan *host.Answers
	poller  *Poller
	// delay says how long a device takes, given the number of polls in flight.
	delay func(device, inFlight int) time.Duration
	down  atomic.Bool
	gate  Gate

	mu             sync.Mutex
	busy           map[string]bool
	inFlight, peak int
	polls          map[int]int
	records        map[*sdk.Source][]sdk.Record
}

func newPlant(t *testing.T, delay func(device, inFlight int) time.Duration) *plant {
	return &plant{
		t:       t,
		start:   time.Now(),
		delay:   delay,
		answers: make(chan *host.Answers, 10_000),
		busy:    map[string]bool{},
		polls:   map[int]int{},
		records: map[*sdk.Source][]sdk.Record{},
	}
}

// add puts n devices on one link, or each on its own.
func (p *plant) add(n int, link string, interval, timeout time.Duration) {
	for range n {
		name := fmt.Sprint(len(p.devices))
		source := &sdk.Source{Device: name, Interval: interval, Points: []sdk.Point{{Name: "v", Type: sdk.Int}}}
		d := Device{
			ID:          len(p.devices),
			Source:      source,
			Link:        link,
			Timeout:     timeout,
			DemoteAfter: 3,
			Input:       p,
			First:       clock.Of(source).Ceil(p.start),
		}
		if link == "" {
			d.Link = name
		}
		p.devices = append(p.devices, d)
	}
}

func (*plant) Disconnect(...int) {}

func (p *plant) Poll(requests []host.PollRequest) error {
	if p.down.Load() {
		return errors.New("the plugin is down")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range requests {
		d := p.devices[r.Device]
		if p.busy[d.Link] {
			p.t.Errorf("two requests at once on link %s", d.Link)
		}
		p.busy[d.Link] = true
		p.inFlight++
		p.peak = max(p.peak, p.inFlight)
		p.polls[r.Device]++

		delay := p.delay(r.Device, p.inFlight)
		// The value is the time at which the poll started.
		reading := &sdk.Reading{Values: []sdk.Value{sdk.IntValue(p.clock.Now().UnixNano())}}
		if delay > r.Timeout {
			delay = r.Timeout
			reading = host.FailedReading(1, sdk.BadTimeout, "no answer")
		}

		time.AfterFunc(delay, func() {
			p.mu.Lock()
			p.busy[d.Link] = false
			p.inFlight--
			p.mu.Unlock()
			p.answers <- &host.Answers{Devices: []int{r.Device}, Frame: frame.Of(reading)}
		})
	}
	return nil
}

func (p *plant) keepRecords(f *frame.Frame) {
	for _, record := range f.Records() {
		switch r := record.(type) {
		case *sdk.Reading:
			p.records[r.Source] = append(p.records[r.Source], r)
		case *sdk.Outage:
			p.records[r.Source] = append(p.records[r.Source], r)
		}
	}
}

// run polls while the script runs.
func (p *plant) run(concurrency int, script func()) {
	p.poller = New(p.devices, Options{
		Clock:       &p.clock,
		Concurrency: concurrency,
		Answers:     p.answers,
		Emit:        p.keepRecords,
		Gate:        p.gate,
		Log:         slog.New(slog.DiscardHandler),
	})

	ctx, stop := context.WithCancel(p.t.Context())
	var running sync.WaitGroup
	running.Go(func() { p.poller.Run(ctx) })
	script()
	stop()
	running.Wait()
}

// addWhileRunning adds one device to the plant, and not yet to the poller. It returns the device's ID.
func (p *plant) addWhileRunning(link string, interval, timeout time.Duration) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(1, link, interval, timeout)
	return len(p.devices) - 1
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (p *plant) runFor(concurrency int, d time.Duration) {
	p.run(concurrency, func() { time.Sleep(d - time.Millisecond) })
}

// slots returns the quality of each of a device's slots. It fails the test
// unless they follow each other with none missing or doubled, and each poll
// started inside its slot.
func (p *plant) slots(device int) []sdk.Quality {
	p.t.Helper()
	d := p.devices[device]
	var out []sdk.Quality
	next := d.First
	for _, record := range p.records[d.Source] {
		var from, to time.Time
		var q sdk.Quality
		switch r := record.(type) {
		case *sdk.Reading:
			from = r.Slot
			to = r.Slot.Add(d.Source.Interval)
			q = r.Quality()
			if q == sdk.Good && (r.Values[0].Int() < from.UnixNano() || r.Values[0].Int() >= to.UnixNano()) {
				p.t.Fatalf("device %d: the poll for %v started outside its slot", device, from)
			}
		case *sdk.Outage:
			from = r.From
			to = r.To
			q = r.Quality
		}

		if !from.Equal(next) {
			p.t.Fatalf("device %d: a record for %v where %v is next", device, from, next)
		}
		for ; next.Before(to); next = next.Add(d.Source.Interval) {
			out = append(out, q)
		}
	}
	return out
}

// tally counts qualities over devices [from, to), leaving out their first slots.
func (p *plant) tally(from, to, skip int) map[sdk.Quality]int {
	p.t.Helper()
	counts := map[sdk.Quality]int{}
	for d := from; d < to; d++ {
		for _, q := range p.slots(d)[skip:] {
			counts[q]++
		}
	}
	return counts
}

func (p *plant) expect(from, to, skip int, want map[sdk.Quality]int) {
	p.t.Helper()
	if got := p.tally(from, to, skip); !maps.Equal(got, want) {
		p.t.Errorf("devices %d to %d: got %v, want %v", from, to-1, got, want)
	}
}

// silentBelow returns delays by which the first n devices never answer.
func silentBelow(n int, others time.Duration) func(int, int) time.Duration {
	return func(device, _ int) time.Duration {
		if device < n {
			return never
		}
		return others
	}
}
