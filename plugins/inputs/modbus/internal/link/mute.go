package link

// muteTries is how many unanswered requests condemn a socket.
const muteTries = 3

// unitSet has a bit for each unit. It is small, since every link has two.
type unitSet [4]uint64

func (s *unitSet) has(unit byte) bool { return s[unit/64]&(1<<(unit%64)) != 0 }
func (s *unitSet) add(unit byte)      { s[unit/64] |= 1 << (unit % 64) }
func (s *unitSet) remove(unit byte)   { s[unit/64] &^= 1 << (unit % 64) }

// muteWatch tells a dead socket, as a gateway leaves behind when it reboots,
// from dead units behind a live one. A plain count of timeouts cannot: three
// dead units in a row would cost their neighbours the connection in every slot.
type muteWatch struct {
	// The units by what became of their last request. One that was never asked is in neither.
	answering, silent unitSet
	// Since the last frame from any unit:
	misses map[byte]int // unanswered requests, by unit
	fallen int          // units that were answering and have stopped
}

func (m *muteWatch) answered(unit byte) {
	m.answering.add(unit)
	m.silent.remove(unit)
	m.reset()
}

func (m *muteWatch) reset() {
	m.misses = nil
	m.fallen = 0
}

// missed notes an unanswered request, and reports whether to give up the socket.
func (m *muteWatch) missed(unit byte) bool {
	if m.answering.has(unit) {
		m.fallen++
	}
	m.answering.remove(unit)
	m.silent.add(unit)
	if m.misses == nil {
		m.misses = map[byte]int{}
	}
	m.misses[unit]++
	return m.misses[unit] >= muteTries || m.fallen >= muteTries
}
