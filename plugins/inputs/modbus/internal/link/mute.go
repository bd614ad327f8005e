package link

// muteTries is how many unanswered requests condemn a socket.
const muteTries = 3

// unitState is what became of a unit's last request.
type unitState uint8

const (
	unitNotAsked unitState = iota
	unitAnswering
	unitSilent
)

// muteWatch tells a dead socket, as a gateway leaves behind when it reboots,
// from dead units behind a live one. A plain count of timeouts cannot: three
// dead units in a row would cost their neighbours the connection in every slot.
type muteWatch struct {
	units [256]unitState
	// Since the last frame from any unit:
	misses map[byte]int // unanswered requests, by unit
	fallen int          // units that were answering and have stopped
}

func (m *muteWatch) answered(unit byte) {
	m.units[unit] = unitAnswering
	m.reset()
}

func (m *muteWatch) reset() { m.misses, m.fallen = nil, 0 }

// missed notes an unanswered request, and reports whether to give up the socket.
func (m *muteWatch) missed(unit byte) bool {
	if m.units[unit] == unitAnswering {
		m.fallen++
	}
	m.units[unit] = unitSilent
	if m.misses == nil {
		m.misses = map[byte]int{}
	}
	m.misses[unit]++
	return m.misses[unit] >= muteTries || m.fallen >= muteTries
}
