package plant

import (
	"math"
	"strconv"
)

// Table is one of Modbus's four address spaces. Its number is the function that reads it.
type Table uint8

// The tables.
const (
	Coil Table = iota + 1
	Discrete
	Holding
	Input
)

func (t Table) holdsBits() bool { return t == Coil || t == Discrete }

// cell is the place of one register or bit.
type cell struct {
	table   Table
	address int
}

// Model is a kind of device: its points, and where they are.
type Model struct {
	prefix  string
	product string // what it says it is, if it says
	points  []point
	cells   [Input + 1][]*point // by table, then by address; nil in a hole
}

func newModel(prefix, product string, points []point) *Model {
	m := &Model{prefix: prefix, product: product, points: points}
	for i := range points {
		p := &points[i]
		cells := &m.cells[p.table]
		for n := range p.format.words() {
			for len(*cells) <= p.address+n {
				*cells = append(*cells, nil)
			}
			(*cells)[p.address+n] = p
		}
	}
	return m
}

func (m *Model) at(c cell) *point {
	if cells := m.cells[c.table]; c.address < len(cells) {
		return cells[c.address]
	}
	return nil
}

// Points returns the names of the model's points.
func (m *Model) Points() []string {
	names := make([]string, len(m.points))
	for i, p := range m.points {
		names[i] = p.name
	}
	return names
}

// format is how a value is laid out. The high word of two comes first.
type format uint8

const (
	bit format = iota
	int16Format
	uint16Format
	uint32Format
	float32Format
)

func (f format) words() int {
	if f == uint32Format || f == float32Format {
		return 2
	}
	return 1
}

type point struct {
	name     string
	table    Table
	address  int
	format   format
	decimals int // an integer holds the value times ten to this power
	unit     string
	counter  bool
	prone    kind // the faults that show in this value
	signal   signal
}

func (p *point) raw(id identity, second int64, active kind) uint32 {
	value := p.signal(id, second)
	active &= p.prone
	switch {
	case active&marker != 0 && p.format == float32Format:
		return 0x7FC00000
	case active&marker != 0:
		return 0xFFFF
	case active&outOfRange != 0:
		value = outOfRangeValue
	case active&spike != 0:
		value += spikeHeight
	}
	if p.format == float32Format {
		return math.Float32bits(float32(value))
	}
	return uint32(int64(math.Round(value * math.Pow10(p.decimals))))
}

func (p *point) decode(raw uint32) float64 {
	switch p.format {
	case bit:
		return float64(min(raw, 1))
	case int16Format:
		return float64(int16(raw)) / math.Pow10(p.decimals)
	case float32Format:
		shortest := strconv.FormatFloat(float64(math.Float32frombits(raw)), 'g', -1, 32)
		value, _ := strconv.ParseFloat(shortest, 64) // it reads all that FormatFloat writes
		return value
	}
	return float64(raw) / math.Pow10(p.decimals)
}
