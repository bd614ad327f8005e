package rope

import "time"

// maxOtherSensors bounds the other sensors that are remembered.
const maxOtherSensors = 16

// otherSensors remembers the sensors that send while another one is followed.
type otherSensors struct {
	quietTime time.Duration // the silence that ends a burst
	bursts    map[sender]burst
}

// burst is when a sensor's present series of frames began, and when it was last heard.
type burst struct {
	first, last time.Time
}

// note records a frame of a sensor, and returns when that sensor's current burst began.
func (o *otherSensors) note(from sender, at time.Time) (since time.Time) {
	current, known := o.bursts[from]
	if !known || at.Sub(current.last) >= o.quietTime {
		current.first = at
	}
	current.last = at

	if o.bursts == nil || !known && len(o.bursts) == maxOtherSensors {
		o.bursts = map[sender]burst{}
	}
	o.bursts[from] = current
	return current.first
}
