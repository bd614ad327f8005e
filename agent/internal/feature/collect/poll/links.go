package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/link"
)

// linkTable is the links, and the jobs that wait for them.
type linkTable struct {
	states      []linkState // by the link's number in the queue
	numbers     map[string]int
	queue       *link.Queue[*job]
	concurrency *link.Concurrency
	// postponed are jobs that could not start, and are queued again at the next tick.
	postponed []*job
}

// linkState is what the scheduler knows of a link.
type linkState struct {
	name string
	// users counts the devices, retired ones included, and the loans that keep the link from being freed.
	users     int
	devices   int              // those that are not retired
	schedules []clock.Schedule // of those devices
	lastProbe time.Time        // when a failing device last had a probe with a fair timeout here
}

func newLinkTable(concurrency int) *linkTable {
	return &linkTable{
		numbers:     map[string]int{},
		queue:       link.NewQueue[*job](),
		concurrency: link.NewConcurrency(concurrency),
	}
}

// addUser returns the number of the link with this name, which it makes if there
// is none. The empty name always gives a new link. The user must call removeUser.
func (t *linkTable) addUser(name string) int {
	number, ok := t.numbers[name]
	if !ok {
		number = t.addLink(name)
	}
	t.states[number].users++
	return number
}

func (t *linkTable) addLink(name string) int {
	number := t.queue.AddLink()
	if number == len(t.states) {
		t.states = append(t.states, linkState{})
	}
	t.states[number] = linkState{name: name}
	if name != "" {
		t.numbers[name] = number
	}
	return number
}

// removeUser frees a link when its last user has gone.
func (t *linkTable) removeUser(number int) {
	state := &t.states[number]
	state.users--
	if state.users == 0 {
		delete(t.numbers, state.name)
		t.queue.RemoveLink(number)
	}
}

// enqueuePoll queues a poll on its device's link.
func (t *linkTable) enqueuePoll(j *job, class link.Class, deadline time.Time) {
	j.Request = link.Request[*job]{Link: j.device.link, Class: class, Deadline: deadline, Order: j.device.sequence, Job: j}
	t.enqueue(j)
}

func (t *linkTable) enqueue(j *job) {
	j.queued = true
	t.queue.Add(&j.Request)
}

// dequeue takes a job out of the queue, if it is there.
func (t *linkTable) dequeue(j *job) {
	if j.queued {
		j.queued = false
		t.queue.Remove(&j.Request)
	}
}

// next returns the job to start now, or nil. Its link is busy until release.
func (t *linkTable) next() *job {
	request := t.queue.Next(t.concurrency.Limit())
	if request == nil {
		return nil
	}
	request.Job.queued = false
	return request.Job
}

func (t *linkTable) release(j *job) { t.queue.Done(&j.Request) }

func (t *linkTable) postpone(j *job) { t.postponed = append(t.postponed, j) }

// requeuePostponed queues the postponed jobs that are still wanted.
func (t *linkTable) requeuePostponed() {
	for _, j := range t.postponed {
		if j.isStillWanted() {
			t.enqueue(j)
		}
	}
	t.postponed = nil
}

func (j *job) isStillWanted() bool {
	if j.loan != nil {
		return !j.loan.ended
	}
	return j == j.device.due
}
