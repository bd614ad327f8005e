package modbus

import (
	"strconv"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// metering returns what the keys declare of a point, a number's scale, and the rollover that a counter's registers imply.
func (s pointSettings) metering(p *point, invalid complain) sdk.Metering {
	described := sdk.Point{Type: p.codec.Yields(), Counter: s.Counter}
	m := s.Metering(described, invalid)
	if !described.Type.Numeric() {
		return m
	}
	m.Scale, m.Offset = p.codec.Line()
	// With a scale register, the device can change the scale at any time.
	if !s.Counter || s.ScaleRegister != "" {
		return m
	}
	widest := p.codec.Rollover()
	reach := max(widest, widest+m.Offset)
	switch {
	case s.Rollover == nil:
		m.Rollover = widest
	case widest != 0 && m.Rollover > reach:
		invalid("rollover", "the point never reaches %s, since its registers run over at %s; give the value as the meter shows it, after scale and before any transformer ratio",
			plainNumber(m.Rollover), plainNumber(reach))
	}
	return m
}

func plainNumber(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// isNumber reports whether the point's values are numbers. Its mistakes are reported elsewhere.
func (s pointSettings) isNumber() bool {
	p := s.compile(true, func(string, string, ...any) {})
	return p.codec.Yields().Numeric()
}
