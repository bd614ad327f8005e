package poll

import (
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/clock"
)

// linkState is what the roll knows of a link, under the link's number in the queue.
type linkState struct {
	name string
	// users counts the devices, retired ones included, and the loans that keep the link from being freed.
	users     int
	devices   int // that are not retired
	schedules []clock.Schedule
	probed    time.Time // when a failing device last had its chance here
}

// useLink returns the number of the link with this name, which it makes if there
// is none. The empty name always gives a new link. The user must call releaseLink.
func (r *roll) useLink(name string) int {
	number, known := r.linkNames[name]
	if !known {
		number = r.queue.AddLink()
		if number == len(r.links) {
			r.links = append(r.links, linkState{})
		}
		r.links[number] = linkState{name: name}
		if name != "" {
			r.linkNames[name] = number
		}
	}
	r.links[number].users++
	return number
}

// releaseLink frees a link when its last user has gone.
func (r *roll) releaseLink(number int) {
	l := &r.links[number]
	l.users--
	if l.users == 0 {
		delete(r.linkNames, l.name)
		r.queue.RemoveLink(number)
	}
}
