package poll

import (
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/ratio"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// roll is the state of every device. What it decides goes into out and into
// the requests that step returns.
type roll struct {
	devices     map[int]*device
	retired     []*device // until they have no poll left
	groups      []*group
	links       []linkState
	linkNames   map[string]int
	queue       *link.Queue[*job]
	concurrency *link.Concurrency
	log         *slog.Logger

	turn uint64
	out  []sdk.Record
	// parked are polls that could not start, and are queued again at the next tick.
	parked []*job
	// No tick is needed while the time is in [quietFrom, quietTo).
	quietFrom, quietTo time.Time
}

// group is the devices that share a schedule.
type group struct {
	clock.Schedule
	devices []*device
	slot    time.Time // the last one seen
}

type device struct {
	Device
	health
	link    int
	added   time.Time // the slot in which it was
	next    time.Time // the first slot that has neither a record nor a job
	turn    uint64    // of its last poll, so that a crowded link goes round
	due     *job      // this slot's poll, until it starts
	running *job
	asked   int // polls outside the schedule, waiting or running
	// former is the device as it was before a reload, and farewell is set once it
	// has been retired itself.
	former   *device
	farewell *job
	// held are the records of later slots than the one being polled.
	held []sdk.Record
	// fresh are the values that it last measured anew, at the slot freshAt.
	fresh   []sdk.Value
	freshAt time.Time
}

// job is one poll.
type job struct {
	link.Request[*job]
	device  *device
	slot    time.Time
	queued  bool
	refusal error // why its plugin last would not take it
	// refusedAt is when that first happened.
	refusedAt time.Time
	started   time.Time
	level     int                    // links busy once it had started
	asker     chan<- host.PollAnswer // for a poll outside the schedule
	trace     bool
	loan      *loan // for work other than a poll, which has no device
}

func newRoll(concurrency int, log *slog.Logger) *roll {
	return &roll{
		devices:     map[int]*device{},
		linkNames:   map[string]int{},
		queue:       link.NewQueue[*job](),
		concurrency: link.NewConcurrency(concurrency),
		log:         log,
	}
}

// step opens the slots that have begun and returns the polls to start, and the
// time of the next step if no answer comes first.
func (r *roll) step(now time.Time) (starts map[Input][]host.PollRequest, wake time.Time) {
	if now.Before(r.quietFrom) || !now.Before(r.quietTo) {
		r.tick(now)
	}
	starts = map[Input][]host.PollRequest{}
	r.start(now, starts)
	again := r.concurrency.Held(now, r.queue.Held())
	r.start(now, starts)
	for _, requests := range starts { // they reach the network in any order
		for _, request := range requests {
			r.devices[request.Device].running.level = r.queue.Busy()
		}
	}
	if !again.IsZero() && again.Before(r.quietTo) {
		return starts, again
	}
	return starts, r.quietTo
}

func (r *roll) tick(now time.Time) {
	r.quietFrom = now.Round(0) // by the wall clock, to see it step back
	r.quietTo = r.quietFrom.Add(24 * time.Hour)
	held := r.queue.Held().Polls > 0
	for _, g := range r.groups {
		slot := g.Slot(now)
		last := g.slot
		g.slot = slot
		if end := slot.Add(g.Interval); end.Before(r.quietTo) {
			r.quietTo = end
		}
		if slot.Before(last) {
			r.log.Warn("the clock stepped back; a slot that has a reading keeps it", "from", last, "to", slot)
		}
		if !slot.After(last) {
			continue
		}
		missed := false
		for _, d := range g.devices {
			if slot.Before(d.First) && !slot.Before(d.added) || d.due != nil && d.due.slot.Equal(slot) {
				continue
			}
			missed = missed || d.due != nil && d.due.Class == link.Healthy
			r.open(now, d, slot)
		}
		if missed && held {
			r.concurrency.Missed()
		}
	}
	for _, d := range r.retired {
		if end := d.next; d.due != nil && now.Before(end) && !now.Before(d.due.slot) {
			r.quietTo = slices.MinFunc([]time.Time{r.quietTo, end}, time.Time.Compare)
		} else {
			r.giveUp(now, d)
		}
	}
	r.retired = slices.DeleteFunc(r.retired, func(d *device) bool { return r.devices[d.ID] == nil })
	for _, j := range r.parked {
		if j.loan != nil && !j.loan.over || j.loan == nil && j == j.device.due {
			j.queued = true
			r.queue.Add(&j.Request)
		}
	}
	r.parked = nil
}

// open accounts for the device's slots before this one, and queues its poll unless it is too late for that.
func (r *roll) open(now time.Time, d *device, slot time.Time) {
	for self := d; self != nil; self = self.former {
		r.giveUp(now, self)
	}
	if d.former.polling() == nil {
		d.former = nil
	}
	end := slot.Add(d.Source.Interval)
	tooLate := now.Sub(slot) > clock.MaxLateStart
	missedUntil := slot
	if tooLate {
		missedUntil = end
	}
	if d.next.Before(missedUntil) {
		r.record(d, &sdk.Outage{
			Source:  d.Source,
			From:    d.next,
			To:      missedUntil,
			Quality: sdk.BadOutOfService,
			Reason:  "the clock jumped over the slot, or the agent was held up",
		})
	}
	d.next = end
	if tooLate {
		return
	}
	d.due = &job{device: d, slot: slot}
	r.enqueue(d.due, r.classOf(now, d), d.next)
}

// giveUp accounts for the slot of a poll that has not started.
func (r *roll) giveUp(now time.Time, d *device) {
	if j := d.due; j != nil {
		if j.queued {
			r.queue.Remove(&j.Request)
		}
		q, reason := d.whyUnpolled()
		r.record(d, d.complete(host.FailedReading(len(d.Source.Points), q, reason), j.slot, now))
		d.due = nil
	}
	r.dismiss(d)
}

func (r *roll) enqueue(j *job, class link.Class, deadline time.Time) {
	j.Request = link.Request[*job]{Link: j.device.link, Class: class, Deadline: deadline, Turn: j.device.turn, Job: j}
	j.queued = true
	r.queue.Add(&j.Request)
}

// ask queues polls outside the schedule, behind this slot's and the next one's.
// It reports false, and queues none, if a device is not on the roll.
func (r *roll) ask(now time.Time, devices []int, trace bool, asker chan<- host.PollAnswer) bool {
	if slices.ContainsFunc(devices, func(id int) bool { return r.active(id) == nil }) {
		return false
	}
	for _, id := range devices {
		d := r.devices[id]
		d.asked++
		j := &job{device: d, slot: clock.Of(d.Source).Slot(now), asker: asker, trace: trace}
		r.enqueue(j, link.Healthy, j.slot.Add(3*d.Source.Interval))
	}
	return true
}

func (r *roll) start(now time.Time, starts map[Input][]host.PollRequest) {
	for {
		next := r.queue.Next(r.concurrency.Limit())
		if next == nil {
			return
		}
		j := next.Job
		d := next.Job.device
		j.queued = false
		if j.loan != nil {
			r.lend(now, j)
			continue
		}
		timeout, worthwhile := r.allow(now, j)
		if !worthwhile {
			r.queue.Done(next)
			r.parked = append(r.parked, j)
			continue
		}
		if j.asker == nil {
			r.turn++
			d.due = nil
			d.turn = r.turn
		}
		d.running = j
		j.started = now
		starts[d.Input] = append(starts[d.Input], host.PollRequest{Device: d.ID, Timeout: timeout, Trace: j.trace})
	}
}

// refused takes back polls that their plugin would not take. They are tried again for
// a while within their slot, since a plugin is usually back in a moment.
func (r *roll) refused(now time.Time, requests []host.PollRequest, why error) {
	const retry = 100 * time.Millisecond
	for _, request := range requests {
		d := r.devices[request.Device]
		j := d.running
		if j.asker != nil {
			r.answered(now, []host.PollAnswer{{Device: d.ID, Reading: host.FailedReading(len(d.Source.Points), sdk.BadResourceUnavailable, why.Error())}})
			continue
		}
		r.queue.Done(&j.Request)
		d.running = nil
		d.due = j
		if j.refusal == nil {
			j.refusedAt = now
		}
		j.refusal = why
		if now.Sub(j.refusedAt) > clock.MaxLateStart {
			r.giveUp(now, d)
		} else {
			r.parked = append(r.parked, j)
		}
	}
	if again := now.Round(0).Add(retry); again.Before(r.quietTo) {
		r.quietTo = again
	}
}

func (r *roll) answered(now time.Time, answers []host.PollAnswer) {
	for _, a := range answers {
		d := r.devices[a.Device]
		j := d.running
		d.running = nil
		r.queue.Done(&j.Request)
		d.complete(a.Reading, j.slot, now)
		if j.asker != nil {
			j.asker <- a
			d.asked--
		} else {
			r.judge(now, j, a.Reading)
			d.flagRepeat(a.Reading)
			r.record(d, a.Reading)
			for _, record := range d.held {
				r.record(d, record)
			}
			d.held = nil
		}
		r.dismiss(d)
	}
}

// record keeps a device's records in the order of their slots, across a reload too.
func (r *roll) record(d *device, record sdk.Record) {
	if earlier := d.polling(); earlier != nil {
		earlier.held = append(earlier.held, record)
	} else {
		r.out = append(r.out, record)
	}
}

// polling returns the device, or its latest former self, that has a scheduled poll in flight.
func (d *device) polling() *device {
	for d != nil && (d.running == nil || d.running.asker != nil) {
		d = d.former
	}
	return d
}

// complete adds to a reading what the core knows.
func (d *device) complete(reading *sdk.Reading, slot, now time.Time) *sdk.Reading {
	reading.Source = d.Source
	reading.Slot = slot
	reading.Revision = 1
	reading.CollectedAt = time.UnixMilli(now.UnixMilli()).UTC()
	if d.Multiplies {
		ratio.Apply(reading)
	}
	if reading.DeviceTime.IsZero() {
		reading.Flags |= sdk.CollectorTime
	}
	return reading
}

// flagRepeat flags a reading that is no new measurement: its values are
// unchanged, and the device has not had time to measure again.
func (d *device) flagRepeat(reading *sdk.Reading) {
	switch age := reading.Slot.Sub(d.freshAt); {
	case d.Refresh == 0 || len(reading.Problems) == len(reading.Values) || reading.Quality().WorseThan(sdk.Good) && reading.Problems[0].Point == sdk.AllPoints:
	case age > 0 && age < d.Refresh && slices.Equal(reading.Values, d.fresh):
		reading.Flags |= sdk.Repeated
	default:
		d.fresh = append(d.fresh[:0], reading.Values...)
		d.freshAt = reading.Slot
	}
}

func (r *roll) status() Status {
	s := Status{Concurrency: r.concurrency.Limit()}
	for _, d := range r.devices {
		if d.demoted() && d.farewell == nil {
			s.Demoted = append(s.Demoted, d.Source)
		}
	}
	return s
}
