package modbus

import (
	"strconv"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// metering returns the point's declared metering settings, with its scale and offset if it is a number. For a
// counter that declares no rollover, it adds the rollover that the registers imply.
func (s pointSettings) metering(p *point, invalid reportFunc) sdk.Metering {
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
	implied := p.codec.Rollover()
	highest := max(implied, implied+m.Offset)
	switch {
	case s.Rollover == nil:
		m.Rollover = implied
	case implied != 0 && m.Rollover > highest:
		invalid("rollover", "the point never reaches %s, since its registers run over at %s; give the value as the meter shows it, after scale and before any transformer ratio",
			formatDecimal(m.Rollover), formatDecimal(highest))
	}
	return m
}

func formatDecimal(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

// isNumber reports whether the point's values are numbers. Its mistakes are reported elsewhere.
func (s pointSettings) isNumber() bool {
	p := s.compile(true, ignoreMistakes)
	return p.codec.Yields().Numeric()
}
