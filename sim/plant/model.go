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

// tableSize is the number of addresses in a table.
const tableSize = 1 << 16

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

// at returns the point that a cell belongs to, or nil.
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
	bitFormat format = iota
	int16Format
	uint16Format
	uint32Format
	float32Format
)

// typeNames has what the Modbus input calls each format of a register.
var typeNames = [...]string{
	int16Format:   "int16",
	uint16Format:  "uint16",
	uint32Format:  "uint32",
	float32Format: "float32",
}

func (f format) words() int {
	if f == uint32Format || f == float32Format {
		return 2
	}
	return 1
}

type point struct {
	name       string
	table      Table
	address    int
	format     format
	decimals   int // an integer holds the value times ten to this power
	unit       string
	counter    bool
	affectedBy faultKind // the faults that show in this value
	signal     signal
}

const float32NaN = 0x7FC00000

// raw returns the bits of the point's registers in one second, under the active faults.
func (p *point) raw(id identity, second int64, active faultKind) uint32 {
	value := p.signal(id, second)
	active &= p.affectedBy
	switch {
	case active&faultMarker != 0 && p.format == float32Format:
		return float32NaN
	case active&faultMarker != 0:
		return 0xFFFF
	case active&faultOutOfRange != 0:
		value = outOfRangeValue
	case active&faultSpike != 0:
		value += spikeHeight
	}
	if p.format == float32Format {
		return math.Float32bits(float32(value))
	}
	return uint32(int64(math.Round(value * math.Pow10(p.decimals))))
}

// decode returns the value that raw bits stand for.
func (p *point) decode(raw uint32) float64 {
	switch p.format {
	case bitFormat:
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
