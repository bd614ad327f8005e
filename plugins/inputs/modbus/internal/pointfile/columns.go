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

// headerAliases lists the other headers of each column, folded.
var headerAliases = map[string]string{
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

	"bits":               "",
	"chars_per_register": "",
	"scale_register":     "",
	"invalid":            "",
	"counter":            "",
	"device_time":        "",
	"ratio":              "",
	"rollover":           "",
	"resets":             "",
	"max_per_hour":       "",
	"raw_low":            "rawmin",
	"raw_high":           "rawmax",
	"scaled_low":         "scaledmin",
	"scaled_high":        "scaledmax",
}

var (
	keyByHeader  = indexSpellings(headerAliases)
	knownHeaders = slices.Sorted(maps.Keys(keyByHeader))

	// remarkHeader matches a column of comments, which is ignored without a warning.
	remarkHeader = regexp.MustCompile(`^(#|note|comment|remark|description|备注|说明|描述)`)
	// harmlessHeaders are columns of other tools that only look as if they changed values.
	harmlessHeaders = []string{"scaleddatatype", "respectdatatype", "register#"}
	// valueChangingHeader finds a column by which another tool would work out a different value.
	valueChangingHeader = regexp.MustCompile(`formula|expression|equation|calc|conver|transform|scal|factor|multipl|divi|` +
		`gain|^ratio|ratio$|resolution|precision|decimal|exponent|^sf$|slope|intercept|offset|mask|shift|swap|` +
		`endian|byteorder|wordorder|signed|^sign$|negat|invert|clamp|` +
		`faktor|skal|teiler|facteur|[ée]chelle|escala|fattore|^[cpv]t$|` +
		`公式|表达式|换算|转换|倍|系数|比例|变比|增益|除数|精度|分辨率|小数|偏移|掩码|符号|取反`)
	// multiplyingHeader matches the value-changing columns in which 1 has no effect. In the others, 1 means
	// yes, or one decimal place.
	multiplyingHeader = regexp.MustCompile(`gain|divi|multipl|ratio|resolution|faktor|teiler|facteur|fattore|^[cpv]t$|增益|除数|变比|分辨率`)
	// neutralCells leave a value as it is, whatever their column does.
	neutralCells = []string{"0", "false", "no", "none", "off", "否", "无"}
)

// indexSpellings turns a table of names and their other spellings, separated by
// spaces, into a map from each folded spelling to its name.
func indexSpellings(spellings map[string]string) map[string]string {
	names := map[string]string{}
	for name, others := range spellings {
		names[fold(name)] = name
		for other := range strings.FieldsSeq(others) {
			names[other] = name
		}
	}
	return names
}

// fold drops the differences of case, character width and separators between two spellings.
func fold(text string) string { return suggest.Fold(width.Fold.String(text)) }

// assignColumns finds each key's column, and refuses or warns of the others. It
// reports whether the rows can be read.
func (l *list) assignColumns() bool {
	header := l.table.Header
	var unused []string
	var valueChanging []int
	for i, title := range header.Cells {
		folded := fold(title)
		key := keyByHeader[folded]
		if key == keyHex {
			key = "register"
			l.addresses.hex = true
		}
		switch {
		case key != "" && l.headers[key] != "":
			l.Refuse(header.Line, "the columns %q and %q both give the %s; remove one, or put # before its header",
				l.headers[key], title, key)
			return false
		case key != "":
			l.columns[key] = i
			l.headers[key] = title
		case remarkHeader.MatchString(folded):
			continue
		case slices.Contains(harmlessHeaders, folded):
			unused = append(unused, title)
		case valueChangingHeader.MatchString(folded):
			valueChanging = append(valueChanging, i)
			unused = append(unused, title)
		case mistypedKey(title) != "":
			l.Refuse(header.Line, "%s: did you mean %q? If not, put # before the header", formatColumn(title), mistypedKey(title))
		default:
			unused = append(unused, title)
		}
	}

	for _, column := range valueChanging {
		l.refuseValueChanges(column)
	}
	if len(unused) > 0 {
		l.warn("these columns are not used: %s; put # before a header to say that this is meant", quoteAll(unused))
	}

	for _, required := range requiredColumns {
		if l.headers[required.key] == "" {
			l.Refuse(header.Line, "a register list needs a column called %q; this one has %s", required.title, quoteAll(header.Cells))
			return false
		}
	}
	return true
}

var requiredColumns = []struct{ key, title string }{
	{key: "name", title: "Name"},
	{key: "register", title: "Address"},
}

// mistypedKey returns the key that a header seems to be a typo of, or "".
func mistypedKey(header string) string {
	keys := slices.Sorted(maps.Keys(headerAliases))
	// A column Reset is no typo of resets: in manuals it holds a register's value after a reset.
	keys = slices.DeleteFunc(keys, func(key string) bool { return key == "resets" || key == "ratio" })
	return suggest.Typo(header, keys)
}

// refuseValueChanges refuses the cells of a column that would change a value.
func (l *list) refuseValueChanges(column int) {
	header := l.table.Header.Cells[column]
	folded := fold(header)
	for _, row := range l.table.Rows {
		cell := row.Cells[column]
		if changesValue(folded, cell, l.cell(row, "type")) {
			l.Refuse(row.Line, "%s: %q would change the value, and Rollcall does not apply this column; say it with Type, Scale, Offset, Order or Bit and empty the cell, or put # before the header",
				formatColumn(header), cell)
		}
	}
}

var (
	formulaHeaders = []string{"formula", "expression", "公式"}
	signedHeaders  = []string{"signed", "issigned", "sign", "符号", "有符号"}
)

// changesValue reports whether another tool would work out a different value
// because of this cell, under a folded header that matches valueChangingHeader.
func changesValue(header, cell, typeCell string) bool {
	switch {
	case isBlank(cell):
		return false
	case slices.Contains(neutralCells, fold(cell)):
		// A "no" does change something if it denies a sign that the type has.
		typeName, _, _ := parseType(typeCell)
		return slices.Contains(signedHeaders, header) && strings.HasPrefix(typeName, "int")
	case cell == "1":
		return !multiplyingHeader.MatchString(header)
	case fold(cell) == "x":
		return !slices.Contains(formulaHeaders, header) // elsewhere, x is a tick
	}
	return true
}

// isBlank reports whether a cell is empty, or holds a placeholder such as "-" or "n/a".
func isBlank(cell string) bool {
	return slices.Contains([]string{"", "-", "--", "–", "—", "/", "n/a"}, strings.ToLower(cell))
}
