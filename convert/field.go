package convert

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// field is a value in the terms of Telegraf's request style, to which the other styles are converted.
type field struct {
	*section
	name, measurement string
	table             string // holding, input, coil or discrete
	address           int
	dataType          string
	byteOrder         string
	length, bit       int
	scale             float64 // 0 for none
	output            string  // the type that Telegraf writes, if the field says
}

var (
	// registerCounts says how many registers each number takes.
	registerCounts = map[string]int{
		"BIT": 1, "INT8L": 1, "INT8H": 1, "UINT8L": 1, "UINT8H": 1, "INT16": 1, "UINT16": 1, "FLOAT16": 1,
		"INT32": 2, "UINT32": 2, "FLOAT32": 2, "INT64": 4, "UINT64": 4, "FLOAT64": 4,
	}
	// byteOrders maps each of Telegraf's spellings to Rollcall's.
	byteOrders = map[string]string{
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

// readFields reads the fields of a request, which has one table, or of a metric.
// For a metric, table is empty, since each of its fields names one.
func (in *instance) readFields(s *section, g group, table string) {
	byteOrder := s.text("byte_order")
	isRequest := table != ""
	for _, entry := range s.tables("fields") {
		f := newField(entry)
		if isRequest {
			f.table = table
			f.measurement = f.text("measurement")
		} else {
			f.table = cmp.Or(f.text("register"), "holding")
		}
		if isRequest && f.flag("omit") {
			f.reportDropped("fields with omit, which are not read; max_gap lets one request span them")
			continue
		}

		f.address = f.integer("address")
		f.length = f.integer("length")
		f.dataType = f.text("type")
		f.byteOrder = byteOrder
		f.output = f.text("output")
		in.addField(g, f)
	}
	s.reportUnread()
}

// registerLists are the keys of Telegraf's register style, with the Modbus table that each one lists.
var registerLists = []struct{ key, table string }{
	{key: "holding_registers", table: "holding"},
	{key: "input_registers", table: "input"},
	{key: "coils", table: "coil"},
	{key: "discrete_inputs", table: "discrete"},
}

func (in *instance) readRegisterStyle() {
	g := group{unit: readUnit(in.section)}
	for _, registers := range registerLists {
		for _, entry := range in.tables(registers.key) {
			f := newField(entry)
			f.table = registers.table
			f.measurement = f.text("measurement")
			f.dataType = f.text("data_type")
			f.byteOrder = f.text("byte_order")
			if ok := f.readAddresses(); !ok {
				continue
			}
			if ok := f.convertRegisterType(); !ok {
				continue
			}
			in.addField(g, f)
		}
	}
}

// readAddresses reports whether the field's registers can be carried over.
func (f *field) readAddresses() bool {
	addresses := takeList[int64](f.section, "address", "a list of whole numbers")
	if len(addresses) == 0 {
		f.reportMistake("address must list the field's registers")
		return false
	}
	for i, address := range addresses {
		if address != addresses[0]+int64(i) {
			f.reportDropped("fields whose addresses do not rise one by one, which Telegraf refuses too; list them in order, and swap words with byte_order")
			return false
		}
	}
	f.address = int(addresses[0])
	f.length = len(addresses)
	return true
}

// convertRegisterType turns a type of the register style into the request style's type and output.
// It reports whether the field can be carried over.
func (f *field) convertRegisterType() bool {
	if f.isBit() {
		f.output = f.dataType
		return true
	}
	switch f.dataType {
	case "STRING":
		return true
	case "FLOAT32":
		// Only two registers can hold an IEEE number, so other lengths have the old meaning.
		if f.length == 2 {
			f.reportDropped(`fields with data_type = "FLOAT32", which is a scaled unsigned integer before Telegraf 1.37 and an IEEE float since; write UFIXED or FLOAT32-IEEE, and convert again`)
			return false
		}
		f.reportDifference(`data_type = "FLOAT32" is read as UFIXED, its meaning before Telegraf 1.37`)
		fallthrough
	case "UFIXED":
		f.dataType = fmt.Sprint("UINT", 16*f.length)
		f.output = "FLOAT64"
	case "FIXED":
		f.dataType = fmt.Sprint("INT", 16*f.length)
		f.output = "FLOAT64"
	case "FLOAT16", "FLOAT64":
		f.reportMistake("data_type %q needs -IEEE after it in this style", f.dataType)
	default:
		// In this style a scale does not make an integer a float.
		f.dataType = strings.TrimSuffix(f.dataType, "-IEEE")
		f.output = outputOf(f.dataType)
	}

	if n, ok := registerCounts[f.dataType]; ok && n != f.length {
		f.reportMistake("the type takes %d registers, but address lists %d", n, f.length)
	}
	return true
}

// outputOf returns the type that holds an unscaled value of a data type.
func outputOf(dataType string) string {
	switch {
	case strings.HasPrefix(dataType, "FLOAT"):
		return "FLOAT64"
	case strings.HasPrefix(dataType, "INT"):
		return "INT64"
	}
	return "UINT64"
}

func (in *instance) addField(g group, f *field) {
	p := point{name: f.name, table: f.table, origin: f.section}
	p.keys.set("register", fmt.Sprintf("%s:%d", f.table, f.address))
	switch {
	case f.name == "":
		f.reportMistake("name is missing")
	case !slices.Contains([]string{"holding", "input", "coil", "discrete"}, f.table):
		f.reportMistake("register %q is not holding, input, coil or discrete", f.table)
	case f.address < 0 || f.address > math.MaxUint16:
		f.reportMistake("address must be from 0 to 65535")
	case f.isBit():
		if f.output != "BOOL" {
			f.reportDifference("coils and discrete inputs are true or false, not 1 or 0; %s", typeConflict)
		}
	case byteOrders[f.byteOrder] == "":
		f.reportMistake("byte_order %q is not known", f.byteOrder)
	case f.dataType == "STRING":
		f.setStringKeys(&p.keys, in.stringByte)
	case registerCounts[f.dataType] == 0:
		f.reportMistake("the type %q is not known", f.dataType)
	default:
		f.setNumberKeys(&p.keys)
	}
	f.reportUnread()
	in.addPoint(g, f.measurement, p)
}

const typeConflict = "InfluxDB refuses a field whose type changes, so rename the point or write to a new database"

// isByteSwapped reports whether each register arrives with its low byte first.
func (f *field) isByteSwapped() bool {
	order := byteOrders[f.byteOrder]
	return order == "BADC" || order == "DCBA"
}

// setStringKeys describes a string. If only one byte of each register holds a character, half says which.
func (f *field) setStringKeys(keys *pairs, half string) {
	if f.length < 1 {
		f.reportMistake("a string needs a length")
	}
	keys.set("type", "string")
	keys.set("length", f.length)
	if half == "lower" || half == "upper" {
		keys.set("chars_per_register", 1)
	}
	// Rollcall takes a lone character from the low byte, so reading the upper one needs a swap.
	if f.isByteSwapped() != (half == "upper") {
		keys.set("order", "BADC")
	}
	f.reportDifference("a string ends at its first NUL, and loses the spaces at its end")
}

// bitRange is a part of a register. A count of 0 means the whole value.
type bitRange struct{ first, count int }

// splitType returns the type of the registers that hold the field, and the bits that it takes of them.
func (f *field) splitType() (string, bitRange) {
	if f.dataType == "BIT" {
		// A field of one bit is 1 or 0, as in Telegraf, where a plain bit is true or false.
		return "UINT16", bitRange{first: f.bit, count: 1}
	}
	if base, ok := strings.CutSuffix(f.dataType, "8L"); ok {
		return base + "16", bitRange{first: 0, count: 8}
	}
	if base, ok := strings.CutSuffix(f.dataType, "8H"); ok {
		return base + "16", bitRange{first: 8, count: 8}
	}
	return f.dataType, bitRange{}
}

func (f *field) setNumberKeys(keys *pairs) {
	if f.dataType == "BIT" {
		// Telegraf applies neither a scale nor an output type to a bit.
		f.scale = 0
		f.output = ""
		if f.bit < 0 || f.bit > 15 {
			f.reportMistake("bit must be from 0 to 15")
		}
	}

	dataType, bits := f.splitType()
	keys.set("type", strings.ToLower(dataType))
	order := byteOrders[f.byteOrder]
	switch {
	case registerCounts[dataType] > 1 && order != "ABCD":
		keys.set("order", order)
	case f.isByteSwapped():
		keys.set("order", "BADC")
	}
	if bits.count > 0 {
		keys.set("bit", bits.first)
		keys.set("bits", bits.count)
	}
	f.setScaleKeys(keys, outputOf(dataType))
}

// setScaleKeys keeps the type that Telegraf writes wherever that costs no digit.
func (f *field) setScaleKeys(keys *pairs, rawType string) {
	telegrafType := cmp.Or(f.output, rawType)
	if f.output == "" && f.scale != 0 {
		telegrafType = "FLOAT64"
	}
	scaled := f.scale != 0 && f.scale != 1
	if scaled {
		keys.set("scale", f.scale)
	}
	switch {
	case !slices.Contains([]string{"INT64", "UINT64", "FLOAT64"}, telegrafType):
		f.reportMistake("output %q is not INT64, UINT64 or FLOAT64", telegrafType)
	case math.IsNaN(f.scale) || math.IsInf(f.scale, 0):
		f.reportMistake("scale must be a number")
	case telegrafType == "FLOAT64" && rawType != telegrafType && !scaled:
		// A scale of 1 leaves an integer an integer, but a line through two points never does.
		keys.set("raw_low", 0)
		keys.set("raw_high", 1)
		keys.set("scaled_low", 0)
		keys.set("scaled_high", 1)
	case telegrafType == "FLOAT64":
		// Rollcall writes a float too.
	case scaled || rawType == "FLOAT64":
		f.reportDifference("the value is a float with its fraction, where Telegraf cut it to an integer; %s", typeConflict)
	case telegrafType != rawType:
		f.reportDifference("the value is signed or unsigned as its type says, whatever output says")
	}
}
