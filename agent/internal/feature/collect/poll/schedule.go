package poll

import (
	"log/slog"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// maxTickInterval is how long a scheduler with no schedule goes without a tick.
const maxTickInterval = 24 * time.Hour

// scheduler holds the state of every device, and decides what is polled when. What it
// decides goes into the outbox, and into the requests that step returns.
type scheduler struct {
	devices map[int]*device
	retired []*device // those that a change has removed, until they have no poll left
	groups  []*group
	links   *linkTable
	gate    Gate
	log     *slog.Logger

	// lastSequence numbers the scheduled polls. On a crowded link, the device with the lowest number, which was polled
	// longest ago, goes first.
	lastSequence uint64
	outbox       outbox
	pace         pace
	// polls is what step has last returned, kept for its memory.
	polls map[Input][]host.PollRequest
	// No tick is needed while the time is in [lastTick, nextTick).
	lastTick, nextTick time.Time
}

// group is the devices that share a schedule.
type group struct {
	clock.Schedule
	devices  []*device
	lastSlot time.Time // the slot of the last tick
}

func newScheduler(concurrency int, log *slog.Logger) *scheduler {
	return &scheduler{
		devices: map[int]*device{},
		links:   newLinkTable(concurrency),
		log:     log,
		polls:   map[Input][]host.PollRequest{},
	}
}

// step schedules the slots that have begun. It returns the polls to start, and the
// time of the next step if no answer comes first. The polls are valid until the next step, and an input may have none.
func (s *scheduler) step(now time.Time) (polls map[Input][]host.PollRequest, wake time.Time) {
	if now.Before(s.lastTick) || !now.Before(s.nextTick) {
		s.tick(now)
	}

	polls = s.polls
	for input, requests := range polls {
		polls[input] = requests[:0]
	}
	s.startJobs(now, polls)
	// The polls that are left waiting may raise the limit, and then more can start.
	reportAgain := s.links.concurrency.ReportDemand(now, s.links.queue.Demand())
	s.startJobs(now, polls)

	// The polls reach the network in any order, so each counts as starting together with all the others.
	for _, requests := range polls {
		for _, request := range requests {
			s.devices[request.Device].running.busyLinks = s.links.queue.Busy()
		}
	}

	if !reportAgain.IsZero() && reportAgain.Before(s.nextTick) {
		return polls, reportAgain
	}
	return polls, s.nextTick
}

// tick does the work that is due because time has passed: new slots, expired polls and postponed jobs.
func (s *scheduler) tick(now time.Time) {
	s.lastTick = now.Round(0) // by the wall clock, to see it step back
	s.nextTick = s.lastTick.Add(maxTickInterval)

	limited := s.links.queue.Demand().Polls > 0
	for _, g := range s.groups {
		missed := s.scheduleGroup(now, g)
		if missed && limited {
			s.links.concurrency.ReportMissedSlot()
		}
	}
	s.expireRetired(now)
	s.links.requeuePostponed()
}

// tickBy asks for a tick at this time at the latest.
func (s *scheduler) tickBy(t time.Time) {
	if t.Before(s.nextTick) {
		s.nextTick = t
	}
}

// scheduleGroup schedules the present slot for each device of a group, if that slot is new.
// It reports whether a healthy device's poll for the slot before never started.
func (s *scheduler) scheduleGroup(now time.Time, g *group) (missed bool) {
	slot := g.Slot(now)
	previous := g.lastSlot
	g.lastSlot = slot
	s.tickBy(slot.Add(g.Interval))

	if slot.Before(previous) {
		s.log.Warn("the clock stepped back; a slot that has a reading keeps it", "from", previous, "to", slot)
	}
	if !slot.After(previous) {
		return false
	}

	for _, d := range g.devices {
		if !d.needsPollFor(slot) {
			continue
		}
		if d.due != nil && d.due.Class == link.Healthy {
			missed = true
		}
		s.scheduleSlot(now, d, slot)
	}
	return missed
}

// scheduleSlot accounts for a device's slots before this one, and queues the poll
// for this one unless it is too late for that.
func (s *scheduler) scheduleSlot(now time.Time, d *device, slot time.Time) {
	for version := d; version != nil; version = version.predecessor {
		s.abandonDuePoll(now, version)
	}
	if d.predecessor.versionInFlight() == nil {
		d.predecessor = nil
	}

	end := slot.Add(d.Source.Interval)
	if now.Sub(slot) > clock.MaxLateStart {
		s.recordOutageUntil(d, end)
		d.nextSlot = end
		return
	}

	s.recordOutageUntil(d, slot)
	d.nextSlot = end
	d.due = d.newPoll(slot)
	class := s.links.classOf(now, d)
	s.links.enqueuePoll(d.due, class, end)
}

// recordOutageUntil records an outage for the slots before a time that have neither a record nor a poll, if there are
// any.
func (s *scheduler) recordOutageUntil(d *device, until time.Time) {
	if !d.nextSlot.Before(until) {
		return
	}
	s.outbox.recordOutage(d, &sdk.Outage{
		Source:  d.Source,
		From:    d.nextSlot,
		To:      until,
		Quality: sdk.BadOutOfService,
		Reason:  "the clock jumped over the slot, or the agent was held up",
	})
}

// abandonDuePoll gives a Bad reading to the slot of a poll that has not started, if the device has one.
func (s *scheduler) abandonDuePoll(now time.Time, d *device) {
	if j := d.due; j != nil {
		s.links.dequeue(j)
		s.pace.noteUnpolled(now, d)
		s.outbox.recordUnpolled(now, d)
		d.due = nil
	}
	s.removeIfDrained(d)
}

// expireRetired gives up the retired devices' last polls when their slots are over.
func (s *scheduler) expireRetired(now time.Time) {
	for _, d := range s.retired {
		stillInSlot := d.due != nil && !now.Before(d.due.slot) && now.Before(d.nextSlot)
		if stillInSlot {
			s.tickBy(d.nextSlot)
		} else {
			s.abandonDuePoll(now, d)
		}
	}
	s.retired = slices.DeleteFunc(s.retired, func(d *device) bool { return s.devices[d.ID] == nil })
}

func (s *scheduler) status(now time.Time) Status {
	status := Status{Concurrency: s.links.concurrency.Limit(), SlowInputs: s.pace.slowInputs(now, s.devices)}
	for _, d := range s.devices {
		if d.isDemoted() && !d.isRetired() {
			status.Demoted = append(status.Demoted, d.Source)
		}
	}
	return status
}
