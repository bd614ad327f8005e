// Package link decides who is asked next: one request in flight on a link, and
// no more links busy than the concurrency allows. It does no I/O.
//
// Start reading at [Queue.Next]. [Concurrency] finds the limit.
package link

import (
	"container/heap"
	"slices"
	"time"
)

// Class is the priority of a request.
type Class int

// The classes, in the order in which they are served.
const (
	// Overdue is a failing device that has gone unprobed for too long.
	Overdue Class = iota
	Healthy
	// Idle and Failing requests wait until no healthy request needs the link. Idle is work other than a poll. It comes
	// before Failing, since probing a failing device takes all the time that is left.
	Idle
	Failing

	numClasses
)

// Requests other than healthy polls together get at most the limit divided by probeShare.
const probeShare = 4

// Request asks for the use of a link.
type Request[T any] struct {
	Link  int
	Class Class
	// The earliest deadline goes first. Among equal deadlines, the lowest Order does.
	Deadline time.Time
	Order    uint64
	// Job is the caller's own, and is not looked at.
	Job T
}

func (r *Request[T]) before(other *Request[T]) bool {
	if c := r.Deadline.Compare(other.Deadline); c != 0 {
		return c < 0
	}
	return r.Order < other.Order
}

// Queue holds the requests that wait. Its user bounds it, by adding no more
// than a few for each device.
type Queue[T any] struct {
	links []*link[T]
	freed []int // the numbers of links that can be given out again
	// ready has, for each class, the links on which a request of that class could start.
	ready [numClasses]linkHeap[T]
	// busy counts the links in use, and probing those that are not for a healthy poll.
	busy, probing int
}

const notInHeap = -1

type link[T any] struct {
	busy    bool
	waiting [numClasses][]*Request[T] // each in order
	// heapIndex is the link's index in each heap of Queue.ready, or notInHeap.
	heapIndex [numClasses]int
}

// NewQueue returns a queue with no link.
func NewQueue[T any]() *Queue[T] {
	q := &Queue[T]{}
	for class := range numClasses {
		q.ready[class].class = class
	}
	return q
}

// AddLink returns the number of a new link. They count from 0, and that of a removed link is used again.
func (q *Queue[T]) AddLink() int {
	if n := len(q.freed); n > 0 {
		number := q.freed[n-1]
		q.freed = q.freed[:n-1]
		return number
	}

	l := &link[T]{}
	for class := range numClasses {
		l.heapIndex[class] = notInHeap
	}
	q.links = append(q.links, l)
	return len(q.links) - 1
}

// RemoveLink gives up a link that is not busy, and for which no request waits.
func (q *Queue[T]) RemoveLink(number int) {
	q.freed = append(q.freed, number)
}

// Add makes a request wait. It must not be changed until it has left the queue.
func (q *Queue[T]) Add(r *Request[T]) {
	l := q.links[r.Link]
	waiting := l.waiting[r.Class]
	at := len(waiting)
	for at > 0 && r.before(waiting[at-1]) {
		at--
	}
	l.waiting[r.Class] = slices.Insert(waiting, at, r)
	q.updateHeaps(l)
}

// Remove takes out a request that is waiting.
func (q *Queue[T]) Remove(r *Request[T]) {
	l := q.links[r.Link]
	at := slices.Index(l.waiting[r.Class], r)
	l.waiting[r.Class] = slices.Delete(l.waiting[r.Class], at, at+1)
	q.updateHeaps(l)
}

// Next returns the request to start now, or nil. Its link is busy until Done.
// All but healthy polls share a quarter of the limit, and at least one link.
func (q *Queue[T]) Next(limit int) *Request[T] {
	if q.busy >= limit {
		return nil
	}
	class, ok := q.nextClass(limit)
	if !ok {
		return nil
	}

	l := q.ready[class].links[0]
	r := l.waiting[class][0]
	l.busy = true
	q.busy++
	if class != Healthy {
		q.probing++
	}
	q.Remove(r)
	return r
}

// nextClass returns the class to serve next, if any request can start.
func (q *Queue[T]) nextClass(limit int) (Class, bool) {
	mayProbe := q.probing < max(1, limit/probeShare)
	healthyReady := q.ready[Healthy].Len() > 0
	// With a limit of 1, an overdue probe must not keep a healthy poll on another link waiting.
	overdueFirst := limit > 1 || !healthyReady

	switch {
	case mayProbe && overdueFirst && q.ready[Overdue].Len() > 0:
		return Overdue, true
	case healthyReady:
		return Healthy, true
	case mayProbe && q.ready[Idle].Len() > 0:
		return Idle, true
	case mayProbe && q.ready[Failing].Len() > 0:
		return Failing, true
	}
	return 0, false
}

// Done frees the link of a request that Next returned.
func (q *Queue[T]) Done(r *Request[T]) {
	l := q.links[r.Link]
	l.busy = false
	q.busy--
	if r.Class != Healthy {
		q.probing--
	}
	q.updateHeaps(l)
}

// Busy returns the number of links in use.
func (q *Queue[T]) Busy() int { return q.busy }

// Demand returns the polls that wait only for the limit.
func (q *Queue[T]) Demand() Demand {
	var demand Demand
	// In this order, the deadline is a healthy poll's if there is one.
	for _, class := range [...]Class{Failing, Overdue, Healthy} {
		links := q.ready[class].links
		if len(links) > 0 {
			demand.Polls += len(links)
			demand.Deadline = links[0].waiting[class][0].Deadline
		}
	}
	return demand
}

// updateHeaps puts a link in the heaps for which it has a request that could start, and takes it out of the others.
func (q *Queue[T]) updateHeaps(l *link[T]) {
	for class := range numClasses {
		ready := l.canStart(class)
		i := l.heapIndex[class]
		switch {
		case ready && i == notInHeap:
			heap.Push(&q.ready[class], l)
		case ready:
			heap.Fix(&q.ready[class], i)
		case i != notInHeap:
			heap.Remove(&q.ready[class], i)
		}
	}
}

// canStart reports whether the link is free for a waiting request of this class.
func (l *link[T]) canStart(class Class) bool {
	if l.busy || len(l.waiting[class]) == 0 {
		return false
	}
	return class == Overdue || class == Healthy || len(l.waiting[Healthy]) == 0
}

// linkHeap is a heap of free links, by their first request of one class.
type linkHeap[T any] struct {
	class Class
	links []*link[T]
}

func (h *linkHeap[T]) Len() int { return len(h.links) }

func (h *linkHeap[T]) Less(i, j int) bool {
	return h.links[i].waiting[h.class][0].before(h.links[j].waiting[h.class][0])
}

func (h *linkHeap[T]) Swap(i, j int) {
	h.links[i], h.links[j] = h.links[j], h.links[i]
	h.links[i].heapIndex[h.class] = i
	h.links[j].heapIndex[h.class] = j
}

func (h *linkHeap[T]) Push(x any) {
	l := x.(*link[T])
	h.links = append(h.links, l)
	l.heapIndex[h.class] = len(h.links) - 1
}

func (h *linkHeap[T]) Pop() any {
	l := h.links[len(h.links)-1]
	h.links = h.links[:len(h.links)-1]
	l.heapIndex[h.class] = notInHeap
	return l
}
