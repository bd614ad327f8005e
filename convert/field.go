package convert

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// field is a value in the words of Telegraf's request style, to which the other styles are reduced.
type field struct {
	*section
	name, measurement, table string
	address                  int
	kind, order              string
	length, bit              int
	scale                    float64 // 0 for none
	output                   string  // the type that Telegraf writes, if the field says
}

var (
	// words says how many registers each number takes.
	words = map[string]int{
		"BIT": 1, "INT8L": 1, "INT8H": 1, "UINT8L": 1, "UINT8H": 1, "INT16": 1, "UINT16": 1, "FLOAT16": 1,
		"INT32": 2, "UINT32": 2, "FLOAT32": 2, "INT64": 4, "UINT64": 4, "FLOAT64": 4,
	}
	orders = map[string]string{
		"": "ABCD", "ABCD": "ABCD", "AB": "ABCD", "ABCDEFGH": "ABCD", "MSW-BE": "ABCD",
		"BADC": "BADC", "BADCFEHG": "BADC", "MSW-LE": "BADC",
		"CDAB": "CDAB", "GHEFCDAB": "CDAB", "LSW-BE": "CDAB",
		"DCBA": "DCBA", "BA": "DCBA", "HGFEDCBA": "DCBA", "LSW-LE": "DCBA",
	}
)

func newField(s *section) *field {
	f := &field{section: s, name: s.text("name"), scale: s.number("scale"), bit: s.integer("bit")}
	if f.name != "" { // a field with omit needs none
		s.place += fmt.Sprintf("(%s)", f.name)
	}
	return f
}

func (f *field) isBit() bool { return f.table == "coil" || f.table == "discrete" }

// readFields reads a request, which has one table, or a metric, whose fields name theirs.
func (in *instance) readFields(s *section, g group, table string) {
	order := s.text("byte_order")
	for _, entry := range s.tables("fields") {
		f := newField(entry)
		f.table = table
		if table == "" {
			f.table = cmp.Or(f.text("register"), "holding")
		} else if f.measurement = f.text("measurement"); f.flag("omit") {
			f.lose("fields with omit, which are not read; max_gap lets one request span them")
			continue
		}
		f.address, f.length = f.integer("address"), f.integer("length")
		f.kind, f.order, f.output = f.text("type"), order, f.text("output")
		in.addField(g, f)
	}
	s.finish()
}

func (in *instance) readRegisterStyle() {
	g := group{unit: readUnit(in.section)}
	for _, key := range []string{"holding_registers", "input_registers", "coils", "discrete_inputs"} {
		for _, entry := range in.tables(key) {
			f := newField(entry)
			f.table, _, _ = strings.Cut(strings.TrimSuffix(key, "s"), "_")
			f.measurement, f.kind, f.order = f.text("measurement"), f.text("data_type"), f.text("byte_order")
			if f.readAddresses() && f.reduceType() {
				in.addField(g, f)
			}
		}
	}
}

func (f *field) readAddresses() bool {
	addresses := list[int64](f.section, "address", "a list of whole numbers")
	if len(addresses) == 0 {
		f.mistake("address must list the field's registers")
		return false
	}
	for i, address := range addresses {
		if address != addresses[0]+int64(i) {
			f.lose("fields whose addresses do not rise one by one, which Telegraf refuses too; list them in order, and swap words with byte_order")
			return false
		}
	}
	f.address = int(addresses[0])
	f.length = len(addresses)
	return true
}

// reduceType turns a type of the register style into the request style's type and output.
func (f *field) reduceType() bool {
	if f.isBit() {
		f.output = f.kind
		return true
	}
	switch f.kind {
	case "STRING":
		return true
	case "FLOAT32":
		// Only two registers can hold an IEEE number, so other lengths have the old meaning.
		if f.length == 2 {
			f.lose(`fields with data_type = "FLOAT32", which is a scaled unsigned integer before Telegraf 1.37 and an IEEE float since; write UFIXED or FLOAT32-IEEE, and convert again`)
			return false
		}
		f.differs(`data_type = "FLOAT32" is read as UFIXED, its meaning before Telegraf 1.37`)
		fallthrough
	case "UFIXED":
		f.kind = fmt.Sprint("UINT", 16*f.length)
		f.output = "FLOAT64"
	case "FIXED":
		f.kind = fmt.Sprint("INT", 16*f.length)
		f.output = "FLOAT64"
	case "FLOAT16", "FLOAT64":
		f.mistake("data_type %q needs -IEEE after it in this style", f.kind)
	default:
		// In this style a scale does not make an integer a float.
		f.kind = strings.TrimSuffix(f.kind, "-IEEE")
		f.output = outputOf(f.kind)
	}
	if n, known := words[f.kind]; known && n != f.length {
		f.mistake("the type takes %d registers, but address lists %d", n, f.length)
	}
	return true
}

// outputOf returns the type that holds an unscaled value of this kind.
func outputOf(kind string) string {
	switch {
	case strings.HasPrefix(kind, "FLOAT"):
		return "FLOAT64"
	case strings.HasPrefix(kind, "INT"):
		return "INT64"
	}
	return "UINT64"
}

func (in *instance) addField(g group, f *field) {
	p := point{name: f.name, table: f.table, origin: f.section}
	p.keys.set("register", fmt.Sprintf("%s:%d", f.table, f.address))
	switch {
	case f.name == "":
		f.mistake("name is missing")
	case !slices.Contains([]string{"holding", "input", "coil", "discrete"}, f.table):
		f.mistake("register %q is not holding, input, coil or discrete", f.table)
	case f.address < 0 || f.address > math.MaxUint16:
		f.mistake("address must be from 0 to 65535")
	case f.isBit():
		if f.output != "BOOL" {
			f.differs("coils and discrete inputs are true or false, not 1 or 0; %s", typeConflict)
		}
	case orders[f.order] == "":
		f.mistake("byte_order %q is not known", f.order)
	case f.kind == "STRING":
		f.stringKeys(&p.keys, in.stringByte)
	case words[f.kind] == 0:
		f.mistake("the type %q is not known", f.kind)
	default:
		f.numberKeys(&p.keys)
	}
	f.finish()
	in.add(g, f.measurement, p)
}

const typeConflict = "InfluxDB refuses a field whose type changes, so rename the point or write to a new database"

// swapped reports whether each register arrives with its low byte first.
func (f *field) swapped() bool { return orders[f.order] == "BADC" || orders[f.order] == "DCBA" }

func (f *field) stringKeys(keys *pairs, half string) {
	if f.length < 1 {
		f.mistake("a string needs a length")
	}
	keys.set("type", "string")
	keys.set("length", f.length)
	if half == "lower" || half == "upper" {
		keys.set("chars_per_register", 1)
	}
	// Rollcall takes a lone character from the low byte, so the upper one is a swap away.
	if f.swapped() != (half == "upper") {
		keys.set("order", "BADC")
	}
	f.differs("a string ends at its first NUL, and loses the spaces at its end")
}

func (f *field) numberKeys(keys *pairs) {
	kind := f.kind
	bit := 0
	bits := 0
	switch {
	case kind == "BIT":
		// A field of one bit is 1 or 0, as in Telegraf, where a plain bit is true or false.
		kind = "UINT16"
		bit = f.bit
		bits = 1
		f.scale, f.output = 0, "" // Telegraf applies neither to a bit
		if bit < 0 || bit > 15 {
			f.mistake("bit must be from 0 to 15")
		}
	case strings.HasSuffix(kind, "8L"):
		kind = strings.TrimSuffix(kind, "8L") + "16"
		bits = 8
	case strings.HasSuffix(kind, "8H"):
		kind = strings.TrimSuffix(kind, "8H") + "16"
		bit = 8
		bits = 8
	}
	keys.set("type", strings.ToLower(kind))
	if order := orders[f.order]; words[kind] > 1 && order != "ABCD" {
		keys.set("order", order)
	} else if f.swapped() {
		keys.set("order", "BADC")
	}
	if bits > 0 {
		keys.set("bit", bit)
		keys.set("bits", bits)
	}
	f.scaleKeys(keys, outputOf(kind))
}

// scaleKeys keeps the type that Telegraf writes wherever that costs no digit.
func (f *field) scaleKeys(keys *pairs, raw string) {
	theirs := cmp.Or(f.output, raw)
	if f.output == "" && f.scale != 0 {
		theirs = "FLOAT64"
	}
	scaled := f.scale != 0 && f.scale != 1
	if scaled {
		keys.set("scale", f.scale)
	}
	switch {
	case !slices.Contains([]string{"INT64", "UINT64", "FLOAT64"}, theirs):
		f.mistake("output %q is not INT64, UINT64 or FLOAT64", theirs)
	case math.IsNaN(f.scale) || math.IsInf(f.scale, 0):
		f.mistake("scale must be a number")
	case theirs == "FLOAT64" && raw != theirs && !scaled:
		// A scale of 1 leaves an integer an integer, but a line through two points never does.
		*keys = append(*keys, pairs{{"raw_low", 0}, {"raw_high", 1}, {"scaled_low", 0}, {"scaled_high", 1}}...)
	case theirs == "FLOAT64":
	case scaled || raw == "FLOAT64":
		f.differs("the value is a float with its fraction, where Telegraf cut it to an integer; %s", typeConflict)
	case theirs != raw:
		f.differs("the value is signed or unsigned as its type says, whatever output says")
	}
}
