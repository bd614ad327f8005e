package link

// maxMisses is how many unanswered requests show that a socket is dead.
const maxMisses = 3

// unitSet has a bit for each unit. It is small, since every bus has two.
type unitSet [4]uint64

func (s *unitSet) has(unit byte) bool { return s[unit/64]&(1<<(unit%64)) != 0 }
func (s *unitSet) add(unit byte)      { s[unit/64] |= 1 << (unit % 64) }
func (s *unitSet) remove(unit byte)   { s[unit/64] &^= 1 << (unit % 64) }

// deadSocketDetector tells a dead socket, as a gateway leaves behind when it reboots,
// from dead units behind a live one. A plain count of timeouts cannot: three
// dead units in a row would cost their neighbours the connection in every slot.
type deadSocketDetector struct {
	// The units by what became of their last request. One that was never asked is in neither.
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
