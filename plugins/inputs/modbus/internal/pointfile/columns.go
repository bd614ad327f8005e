package pointfile

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// The columns that are not keys of a point.
const (
	keyHex   = "register_hex"
	keyTable = "table"
	keyBytes = "bytes"
	keyUnit  = "unit_id"
)

// aliases lists the other headers of each column, folded.
var aliases = map[string]string{
	"name":     "tagname tag pointname point variable variablename parameter parametername signal signalname registername 名称 变量名称 变量名 变量 参数名称 参数 点名 测点名称 点位名称 寄存器名称",
	"register": "address addr reg registeraddress modbusaddress modbusregister startaddress registernumber address(dec) address(decimal) 寄存器地址 寄存器 地址 起始地址 地址(十进制)",
	keyHex:     "hexaddress addresshex address(hex) register(hex) 地址(十六进制) 地址(hex) 寄存器地址(hex)",
	keyTable:   "registertable registertype function functioncode fc objecttype 功能码 寄存器类型",
	"type":     "datatype format dataformat 数据类型 类型 数据格式",
	"order":    "byteorder wordorder endianness endian 字节序 字节顺序",
	"length":   "len size count registers words length(registers) length(words) size(words) 长度 数据长度 寄存器个数 寄存器数量 寄存器长度",
	keyBytes:   "length(bytes) size(bytes) 字节数",
	"scale":    "factor scalefactor scaling scalingfactor multiplier coefficient 倍率 系数 比例系数 缩放系数",
	"offset":   "偏移 偏移量",
	"unit":     "units engunits engunit engineeringunit engineeringunits uom 单位",
	"bit":      "位",
	keyUnit:    "slaveid slave deviceid 站号 从站地址",

	"bits": "", "chars_per_register": "", "scale_register": "", "invalid": "", "counter": "", "device_time": "",
	"ratio": "", "rollover": "", "resets": "", "max_per_hour": "",
	"raw_low": "rawmin", "raw_high": "rawmax", "scaled_low": "scaledmin", "scaled_high": "scaledmax",
}

var (
	keyOf = func() map[string]string {
		keys := map[string]string{}
		for key, others := range aliases {
			for _, header := range append(strings.Fields(others), suggest.Fold(key)) {
				keys[header] = key
			}
		}
		return keys
	}()
	knownHeaders = slices.Sorted(maps.Keys(keyOf))

	// remark is a column for people, which needs no mention.
	remark = regexp.MustCompile(`^(#|note|comment|remark|description|备注|说明|描述)`)
	// harmless are columns of other tools that only look as if they changed values.
	harmless = []string{"scaleddatatype", "respectdatatype", "register#"}
	// changesValues finds a column by which another tool would work out a different value.
	changesValues = regexp.MustCompile(`formula|expression|equation|calc|conver|transform|scal|factor|multipl|divi|gain|^ratio|ratio$|` +
		`resolution|precision|decimal|exponent|^sf$|slope|intercept|offset|mask|shift|swap|endian|byteorder|wordorder|signed|^sign$|negat|invert|clamp|` +
		`faktor|skal|teiler|facteur|[ée]chelle|escala|fattore|^[cpv]t$|` +
		`公式|表达式|换算|转换|倍|系数|比例|变比|增益|除数|精度|分辨率|小数|偏移|掩码|符号|取反`)
	// multiplies finds those of them in which 1 changes nothing. In others it is a yes, or one decimal place.
	multiplies = regexp.MustCompile(`gain|divi|multipl|ratio|resolution|faktor|teiler|facteur|fattore|^[cpv]t$|增益|除数|变比|分辨率`)
	// neutral cells leave a value as it is, whatever their column does.
	neutral = []string{"0", "false", "no", "none", "off", "否", "无"}
)

func fold(text string) string { return suggest.Fold(width.Fold.String(text)) }

// sortColumns finds each key's column. It reports false if the rows cannot be read without more.
func (l *list) sortColumns() bool {
	var unused []string
	var changing []int
	line := l.table.Header.Line
	// A column Reset is no slip for resets: in manuals it holds a register's value after a reset.
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(aliases)), func(key string) bool { return key == "resets" || key == "ratio" })
	for i, header := range l.table.Header.Cells {
		folded := fold(header)
		key := keyOf[folded]
		if key == keyHex {
			key = "register"
			l.hex = true
		}
		switch {
		case key != "" && l.headers[key] != "":
			l.Refuse(line, "the columns %q and %q both give the %s; remove one, or put # before its header", l.headers[key], header, key)
			return false
		case key != "":
			l.columns[key] = i
			l.headers[key] = header
		case remark.MatchString(folded):
		case slices.Contains(harmless, folded):
			unused = append(unused, header)
		case changesValues.MatchString(folded):
			changing = append(changing, i)
			unused = append(unused, header)
		case suggest.Typo(header, keys) != "":
			l.Refuse(line, "%s: did you mean %q? If not, put # before the header", column(header), suggest.Typo(header, keys))
		default:
			unused = append(unused, header)
		}
	}
	for _, i := range changing {
		l.refuseCells(i)
	}
	if len(unused) > 0 {
		l.warn("these columns are not used: %s; put # before a header to say that this is meant", quoted(unused))
	}
	for _, need := range [][2]string{{"name", "Name"}, {"register", "Address"}} {
		if l.headers[need[0]] == "" {
			l.Refuse(line, "a register list needs a column called %q; this one has %s", need[1], quoted(l.table.Header.Cells))
			return false
		}
	}
	return true
}

// refuseCells refuses the cells of a column that would change a value.
func (l *list) refuseCells(i int) {
	header := l.table.Header.Cells[i]
	one := multiplies.MatchString(fold(header))
	formula := slices.Contains([]string{"formula", "expression", "公式"}, fold(header)) // elsewhere, x is a tick
	signed := slices.Contains([]string{"signed", "issigned", "sign", "符号", "有符号"}, fold(header))
	for _, row := range l.table.Rows {
		cell := row.Cells[i]
		changes := !slices.Contains(neutral, fold(cell)) && (!one || cell != "1") && (!formula || fold(cell) != "x")
		if signed && !changes {
			name, _, _ := parseType(l.cell(row, "type"))
			changes = strings.HasPrefix(name, "int") // the type has a sign, and the cell says that the value has none
		}
		if changes && !blank(cell) {
			l.Refuse(row.Line, "%s: %q would change the value, and Rollcall does not apply this column; say it with Type, Scale, Offset, Order or Bit and empty the cell, or put # before the header", column(header), cell)
		}
	}
}

// blank reports whether a cell is one of the ways to write nothing.
func blank(cell string) bool {
	return slices.Contains([]string{"", "-", "--", "–", "—", "/", "n/a"}, strings.ToLower(cell))
}
