package plant

// The kernel's limits for datagrams that are sent in one call.
const (
	maxGroupBytes  = 65_000
	maxGroupFrames = 64
)

// frameGroup gathers datagrams of one size, to send them in one call.
type frameGroup struct {
	sensor *RopeSensor
	data   []byte
	size   int // of each datagram
}

func (g *frameGroup) add(datagram []byte) {
	if len(datagram) != g.size || len(g.data)+g.size > min(maxGroupBytes, maxGroupFrames*g.size) {
		g.flush()
	}
	g.size = len(datagram)
	g.data = append(g.data, datagram...)
}

func (g *frameGroup) flush() {
	if len(g.data) > 0 {
		g.sensor.sendGroup(g.data, g.size)
	}
	g.data = g.data[:0]
}
