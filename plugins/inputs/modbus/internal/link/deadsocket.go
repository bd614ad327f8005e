package link

// maxMisses is how many unanswered requests show that a socket is dead.
const maxMisses = 3

// unitSet has a bit for each unit. It is small, since every bus has two.
type unitSet [4]uint64

func (s *unitSet) has(unit byte) bool { return s[unit/64]&(1<<(unit%64)) != 0 }
func (s *unitSet) add(unit byte)      { s[unit/64] |= 1 << (unit % 64) }
func (s *unitSet) remove(unit byte)   { s[unit/64] &^= 1 << (unit % 64) }

// deadSocketDetector distinguishes a dead socket, such as a gateway leaves when it reboots, from dead units
// behind a working socket. Counting timeouts is not enough: three dead units in a row would close the
// connection that the other units share, in every slot.
type deadSocketDetector struct {
	// The units that did and did not answer their last request. A unit that was never asked is in neither set.
	answering, silent unitSet
	// Since the last frame from any unit:
	misses       map[byte]int // unanswered requests, by unit
	stoppedUnits int          // units that were answering and have stopped
}

func (d *deadSocketDetector) answered(unit byte) {
	d.answering.add(unit)
	d.silent.remove(unit)
	d.reset()
}

func (d *deadSocketDetector) reset() {
	d.misses = nil
	d.stoppedUnits = 0
}

// missed notes an unanswered request, and reports whether to give up the socket.
func (d *deadSocketDetector) missed(unit byte) bool {
	if d.answering.has(unit) {
		d.stoppedUnits++
	}
	d.answering.remove(unit)
	d.silent.add(unit)
	if d.misses == nil {
		d.misses = map[byte]int{}
	}
	d.misses[unit]++
	return d.misses[unit] >= maxMisses || d.stoppedUnits >= maxMisses
}
