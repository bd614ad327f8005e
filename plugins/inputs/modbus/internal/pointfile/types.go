package pointfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/register"
	"github.com/rollcall-agent/rollcall/plugins/sdk/table"
)

// typeNames lists what makers call each type, folded.
var typeNames = map[string]string{
	"bool":             "boolean bit 布尔 布尔型 开关量",
	"int16":            "short s16 i16 sint16 signed16 signedshort int16s sunssf 16位有符号 16位有符号整数",
	"uint16":           "word uint u16 ushort unsigned16 unsignedshort int16u enum16 bitfield16 16位无符号 16位无符号整数",
	"int32":            "dint s32 i32 sint32 signed32 int32s 32位有符号 32位有符号整数",
	"uint32":           "dword udint u32 unsigned32 int32u enum32 bitfield32 acc32 32位无符号 32位无符号整数",
	"int64":            "lint llong s64 i64 sint64 signed64",
	"uint64":           "qword lword ulint u64 unsigned64 int64u acc64",
	"float16":          "f16 half",
	"float32":          "float real f32 single fp32 浮点 浮点数 浮点型 单精度浮点 32位浮点数",
	"float64":          "double lreal f64 fp64 双精度浮点 64位浮点数",
	"string":           "str ascii text utf8 字符串",
	"bcd16":            "",
	"bcd32":            "lbcd",
	"bcd64":            "",
	"base10000":        "",
	"base10000_signed": "",
	// The first three of these do not say their width, and the last two are half a register.
	"int":      "integer long signed signedint signedlong 整型 整数 长整型 有符号整数",
	"unsigned": "ulong unsignedint unsignedlong unsignedinteger 无符号整型 无符号整数",
	"bcd":      "",
	"int8":     "s8 i8 sint",
	"uint8":    "u8 usint byte",
}

var typeBySpelling = indexSpellings(typeNames)

// orderSuffixes end a type, as in floatsw.
var orderSuffixes = map[string]string{
	"be":   "ABCD",
	"le":   "DCBA",
	"sw":   "CDAB",
	"sb":   "BADC",
	"abcd": "ABCD",
	"cdab": "CDAB",
	"badc": "BADC",
	"dcba": "DCBA",
}

// parseType returns a key of typeNames, and the order if the spelling gives one.
func parseType(cell string) (name, order string, err error) {
	folded := fold(cell)
	if name := typeBySpelling[folded]; name != "" {
		return name, "", nil
	}
	for suffix, order := range orderSuffixes {
		if stem, ok := strings.CutSuffix(folded, suffix); ok && typeBySpelling[stem] != "" {
			return typeBySpelling[stem], order, nil
		}
	}
	return "", "", fmt.Errorf("%q is not a known type; write one such as int16, uint16, int32, uint32, float32, string or bool", cell)
}

var bitsByLength = map[string]string{"1": "16", "2": "32", "4": "64"}

// applyType fills in the type, and the order and bits that its spelling implies.
func applyType(cell string, values map[string]string) error {
	name, order, err := parseType(cell)
	if err != nil {
		return err
	}
	if given := values["order"]; order != "" && given != "" && given != order {
		return fmt.Errorf("%q is in the order %s, but the row gives %s", cell, order, given)
	}

	switch name {
	case "int", "unsigned", "bcd":
		stem := strings.Replace(name, "unsigned", "uint", 1)
		bits := bitsByLength[values["length"]]
		if bits == "" {
			return fmt.Errorf("%q has 16 bits for some makers and 32 or 64 for others; write %[2]s16, %[2]s32 or %[2]s64, or give 1, 2 or 4 registers in a column Length",
				cell, stem)
		}
		name = stem + bits
	case "int8", "uint8":
		// With an order suffix, the value is the low byte of a 16-bit number in that order.
		if order == "" && values["bit"] == "" {
			return fmt.Errorf("%q is half a register; give 0 for the low byte or 8 for the high one in a column Bit", cell)
		}
		if bits := values["bits"]; bits != "" && bits != "8" {
			return fmt.Errorf("%q has 8 bits, but the row gives %s", cell, bits)
		}
		name = strings.Replace(name, "8", "16", 1)
		values["bits"] = "8"
	}

	values["type"] = name
	if order != "" {
		values["order"] = order
	}
	return nil
}

// hasNoWidth reports whether a type's name leaves it to the length to say how wide it is.
func hasNoWidth(cell string) bool {
	name, _, _ := parseType(cell)
	return name == "int" || name == "unsigned" || name == "bcd"
}

// checkBytes refuses a byte count that disagrees with the length, if the length decides the type's width.
func checkBytes(cell, typeName, length string) error {
	if cell == "" || !hasNoWidth(typeName) {
		return nil
	}
	registers, err := strconv.Atoi(length)
	if err == nil && table.Whole(cell) != strconv.Itoa(2*registers) {
		return fmt.Errorf("%s bytes are not the %d of the point's registers; write the type with its width, as in int16 or int8",
			cell, 2*registers)
	}
	return nil
}

// checkOrder refuses two letters for a number of four bytes or more, where they may stand for words.
func checkOrder(cell, typeName string) error {
	if fold(cell) == "ba" && (strings.HasSuffix(typeName, "32") || strings.HasSuffix(typeName, "64")) {
		return fmt.Errorf("%q does not settle the order of a %s; write CDAB (words swapped), BADC (bytes swapped) or DCBA (both)",
			cell, typeName)
	}
	return nil
}

var orderSpellings = map[string][]string{
	"ABCD": {"abcd", "ab", "abcdefgh", "be", "big", "bigendian", "大端"},
	"CDAB": {"cdab", "ghefcdab", "wordswap", "wordswapped", "swapwords", "lowwordfirst"},
	"BADC": {"badc", "ba", "badcfehg", "byteswap", "byteswapped", "swapbytes"},
	"DCBA": {"dcba", "hgfedcba"},
}

func parseOrder(cell string) (string, error) {
	for order, spellings := range orderSpellings {
		if slices.Contains(spellings, fold(cell)) {
			return order, nil
		}
	}
	// "Little-endian" is CDAB in some manuals and DCBA in others, and 4321 is either end.
	return "", fmt.Errorf("%q does not settle the order; write ABCD, CDAB (words swapped), BADC (bytes swapped) or DCBA (both)", cell)
}

var tableNames = map[register.Table][]string{
	register.Coil:     {"coil", "coils", "1", "01", "0x01", "01h", "fc1", "fc01", "0x", "线圈"},
	register.Discrete: {"discrete", "discreteinput", "discreteinputs", "2", "02", "0x02", "02h", "fc2", "fc02", "1x", "离散输入"},
	register.Holding:  {"holding", "holdingregister", "holdingregisters", "hr", "3", "03", "0x03", "03h", "fc3", "fc03", "4x", "保持寄存器"},
	register.Input:    {"input", "inputregister", "inputregisters", "ir", "4", "04", "0x04", "04h", "fc4", "fc04", "3x", "输入寄存器"},
}

// withWrites is a read function with those that write the same table, as in 03/06/16.
var withWrites = regexp.MustCompile(`^(\w+)(?:[/,;、](?:0x|fc)?(?:0?[56f]|1[056])h?)+$`)

// parseTable reads a table's name, or the function that reads it. A single digit is accepted only in a
// function column: under a header such as Register Type, 4 could also be the first digit of 40001.
func parseTable(cell string, isFunction bool) (register.Table, error) {
	folded := fold(cell)
	if m := withWrites.FindStringSubmatch(folded); isFunction && m != nil {
		folded = m[1]
	}
	if !isFunction && len(folded) == 1 {
		return 0, errors.New("a digit may be a function code or the first digit of a Modicon number; write holding, input, coil or discrete, or call the column Function")
	}
	for table, names := range tableNames {
		if slices.Contains(names, folded) {
			return table, nil
		}
	}
	return 0, fmt.Errorf("%q is not holding, input, coil or discrete, nor one read function from 1 to 4", cell)
}
