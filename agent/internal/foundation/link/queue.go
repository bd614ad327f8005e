// Package link decides who is asked next: one request in flight on a link, and
// no more links busy than the concurrency allows. It does no I/O.
package link

import (
	"container/heap"
	"slices"
	"time"
)

// Class says when a request has its turn.
type Class int

// The classes, in the order in which they are served.
const (
	// Overdue is a failing device that has gone unprobed for too long.
	Overdue Class = iota
	Healthy
	// The rest wait until no healthy request needs the link. Idle is work other
	// than a poll. It comes first, since a probe takes all the time that is left.
	Idle
	Failing
	classes
)

// Request is a wish to use a link.
type Request[T any] struct {
	Link  int
	Class Class
	// The earliest deadline goes first, and of equal ones the lowest turn.
	Deadline time.Time
	Turn     uint64
	Job      T
}

func (r *Request[T]) before(other *Request[T]) bool {
	if c := r.Deadline.Compare(other.Deadline); c != 0 {
		return c < 0
	}
	return r.Turn < other.Turn
}

// Queue holds the requests that wait. Its user bounds it, by adding no more
// than a few for each device.
type Queue[T any] struct {
	links []*link[T]
	freed []int // the numbers of links that can be given out again
	ready [classes]ready[T]
	// busy counts the links in use, and probing those that are not for a healthy poll.
	busy, probing int
}

type link[T any] struct {
	busy    bool
	waiting [classes][]*Request[T] // each in order
	place   [classes]int           // in Queue.ready, plus one; 0 when not there
}

// NewQueue returns a queue with no link.
func NewQueue[T any]() *Queue[T] {
	q := &Queue[T]{}
	for c := range classes {
		q.ready[c].class = c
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
	q.links = append(q.links, &link[T]{})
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
	q.review(l)
}

// Remove takes out a request that is waiting.
func (q *Queue[T]) Remove(r *Request[T]) {
	l := q.links[r.Link]
	at := slices.Index(l.waiting[r.Class], r)
	l.waiting[r.Class] = slices.Delete(l.waiting[r.Class], at, at+1)
	q.review(l)
}

// Next returns the request to start now, or nil. Its link is busy until Done.
// All but healthy polls share a quarter of the limit, and at least one link.
func (q *Queue[T]) Next(limit int) *Request[T] {
	if q.busy >= limit {
		return nil
	}
	mayProbe := q.probing < max(1, limit/4)
	var class Class
	switch {
	case mayProbe && q.ready[Overdue].Len() > 0 && (limit > 1 || q.ready[Healthy].Len() == 0):
		class = Overdue
	case q.ready[Healthy].Len() > 0:
		class = Healthy
	case mayProbe && q.ready[Idle].Len() > 0:
		class = Idle
	case mayProbe && q.ready[Failing].Len() > 0:
		class = Failing
	default:
		return nil
	}
	l := q.ready[class].links[0]
	r := l.waiting[class][0]
	q.occupy(r, 1)
	q.Remove(r)
	return r
}

// Done frees the link of a request that Next returned.
func (q *Queue[T]) Done(r *Request[T]) {
	q.occupy(r, -1)
	q.review(q.links[r.Link])
}

func (q *Queue[T]) occupy(r *Request[T], change int) {
	q.links[r.Link].busy = change > 0
	q.busy += change
	if r.Class != Healthy {
		q.probing += change
	}
}

// Busy returns the number of links in use.
func (q *Queue[T]) Busy() int { return q.busy }

// Held returns the polls that wait only for the limit.
func (q *Queue[T]) Held() (d Demand) {
	for _, class := range [...]Class{Failing, Overdue, Healthy} {
		if links := q.ready[class].links; len(links) > 0 {
			d.Polls = d.Polls + len(links)
			d.Deadline = links[0].waiting[class][0].Deadline
		}
	}
	return d
}

// review puts a link in the heaps for which it has a request that could start.
func (q *Queue[T]) review(l *link[T]) {
	for c := range classes {
		can := !l.busy && len(l.waiting[c]) > 0 && (c <= Healthy || len(l.waiting[Healthy]) == 0)
		switch at := l.place[c] - 1; {
		case can && at < 0:
			heap.Push(&q.ready[c], l)
		case can:
			heap.Fix(&q.ready[c], at)
		case at >= 0:
			heap.Remove(&q.ready[c], at)
		}
	}
}

// ready is a heap of free links, by their first request of one class.
type ready[T any] struct {
	class Class
	links []*link[T]
}

func (h *ready[T]) Len() int { return len(h.links) }

func (h *ready[T]) Less(i, j int) bool {
	return h.links[i].waiting[h.class][0].before(h.links[j].waiting[h.class][0])
}

func (h *ready[T]) Swap(i, j int) {
	h.links[i], h.links[j] = h.links[j], h.links[i]
	h.links[i].place[h.class] = i + 1
	h.links[j].place[h.class] = j + 1
}

func (h *ready[T]) Push(x any) {
	l := x.(*link[T])
	h.links = append(h.links, l)
	l.place[h.class] = len(h.links)
}

func (h *ready[T]) Pop() any {
	l := h.links[len(h.links)-1]
	h.links = h.links[:len(h.links)-1]
	l.place[h.class] = 0
	return l
}
