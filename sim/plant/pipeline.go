package plant

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// PointsTOML returns the `points` key of a Modbus input that reads the named
// points, or all of them. It panics if the model has no such point.
func (m *Model) PointsTOML(names ...string) string {
	all := m.Points()
	if len(names) == 0 {
		names = all
	}
	var b strings.Builder
	b.WriteString("points = [\n")
	for _, name := range names {
		i := slices.Index(all, name)
		if i < 0 {
			panic(fmt.Sprintf("plant: the model has no point %q", name))
		}
		fmt.Fprintf(&b, "  { %s },\n", m.points[i].toml())
	}
	b.WriteString("]\n")
	return b.String()
}

func (p *point) toml() string {
	table := [...]string{Coil: "coil", Discrete: "discrete", Holding: "holding", Input: "input"}[p.table]
	s := fmt.Sprintf(`name = %q, register = "%s:%d"`, p.name, table, p.address)
	if p.format != bitFormat {
		s += fmt.Sprintf(", type = %q", typeNames[p.format])
	}
	if p.decimals > 0 {
		s += fmt.Sprintf(", scale = %g", math.Pow10(-p.decimals))
	}
	if p.unit != "" {
		s += fmt.Sprintf(", unit = %q", p.unit)
	}
	if p.affectedBy&faultMarker != 0 && p.format != float32Format {
		s += ", invalid = [0xFFFF]"
	}
	if p.counter {
		s += ", counter = true"
	}
	return s
}

// DevicesCSV returns a `devices_file` with the columns name, address, unit_id if any is not the default, and the tag
// area, which cycles from A to D.
func DevicesCSV(devices []*Device) []byte {
	hasUnits := slices.ContainsFunc(devices, func(d *Device) bool { return d.Unit != 1 })
	out := []byte("name,address,area\n")
	if hasUnits {
		out = []byte("name,address,unit_id,area\n")
	}
	for i, d := range devices {
		out = fmt.Appendf(out, "%s,%s,", d.Name, d.Address)
		if hasUnits {
			out = fmt.Appendf(out, "%d,", d.Unit)
		}
		out = fmt.Appendf(out, "%c\n", 'A'+i%4)
	}
	return out
}
