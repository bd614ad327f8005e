package modbus

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/testing/dataset"
)

const modiconList = `"addressing":"modicon"`

func TestWaysOfWritingARegisterList(t *testing.T) {
	const want = `{"name":"volts","register":"holding:16","type":"float32","order":"CDAB","unit":"V"},
		{"name":"temp","register":"holding:18","type":"int16","scale":0.1},
		{"name":"alarm","register":"holding:19","bit":4}`
	for list, fields := range map[string]string{
		"name,register,type,order,scale,unit,bit\nvolts,holding:16,float32,CDAB,,V,\ntemp,holding:18,int16,,0.1,,\nalarm,holding:19,,,,,4":                          `"addressing":"wire"`,
		"Meter;;\nTag Name;Address;Data Type;Byte Order;Factor;Units\nvolts;40017;REAL;CD AB;1;V\nStatus;;;;;\ntemp;4x0019;Short;-;0,1;\nalarm;400020.4;Boolean;;;": modiconList,
		"变量名称,寄存器地址,功能码,数据类型,倍率,单位\nvolts,0x0010,03/06/16,floatsw,1,V\ntemp,12H,3,s16,×0.1,\nalarm,0x13.4,03H,bit,,":                                                `"addressing":"wire"`,
		"_address\tname\ttype\tlen\tfactor\tformula\tunit\n%MW16\tvolts\tfloatsw\t2\t1\t\tV\n%MW18\ttemp\tInt\t1.0\t0.1\tx\t\n%MW19.4\talarm\tbool\t1\t\t\t":        modiconList,
		"Name,Register,Type,Bytes,Scale,Unit\nvolts,17,floatsw,4,,V\ntemp,19.0,Int,2,0.1,\nalarm,20.4,,,,":                                                          `"addressing":"one_based","register_table":"holding"`,
		"Name,Address (hex),Type,Scale,Unit,Bit\nvolts,0010,Float CDAB,,V,\ntemp,12,INT16,.1,,\nalarm,13,,,,4":                                                      `"register_table":"holding"`,
		"\xc3\xfb\xb3\xc6,address,type,scale,unit\nvolts,%MW16,floatsw,,V\ntemp,%MW18,s16,0.1,\nalarm,%MW19.4,,,":                                                   `"encoding":"gbk"`,
	} {
		t.Run(list, func(t *testing.T) { expectSameMap(t, want, fields, saveMap(t, "points_file", "a.csv", list)) })
	}
}

func TestSpellingsOfTypes(t *testing.T) {
	for keys, cells := range map[string][]string{
		`"uint16"`:                  {"Word,", "UINT,", "u16,1", "uint16be,"},
		`"int16"`:                   {"Short,", "s16,", "Int,1"},
		`"uint32"`:                  {"DWord,", "UDINT,", "u32,2", "Unsigned Long,2"},
		`"int32"`:                   {"DINT,", "Int,2", "Long,2"},
		`"int32","order":"CDAB"`:    {"int32sw,"},
		`"int64"`:                   {"Long,4"},
		`"float32"`:                 {"Float,", "REAL,", "floatbe,"},
		`"float64"`:                 {"Double,", "LREAL,"},
		`"bcd32"`:                   {"LBCD,", "BCD,2"},
		`"string","length":8`:       {"String,8"},
		`"uint16","bit":0,"bits":8`: {"uint8be,1"},
	} {
		for _, cell := range cells {
			expectSameMap(t, `{"name":"a","register":"input:0","type":`+keys+`}`, saveMap(t, "points_file", "a.csv", "Name,Address,Type,Length\na,input:0,"+cell))
		}
	}
}

func TestScalingInARegisterList(t *testing.T) {
	expectSameMap(t, `{"name":"W","register":"holding:83","type":"int16","scale_register":"holding:84"},{"name":"W_SF","register":"holding:84","type":"int16"}`,
		modiconList, saveMap(t, "points_file", "a.csv", "Name,Address,Type,Scale Factor\nW,40084,int16,W_SF\nW_SF,40085,sunssf,"))
	expectSameMap(t, `{"name":"a","register":"holding:0","type":"uint16","raw_low":0,"raw_high":4095,"scaled_low":0,"scaled_high":10}`,
		modiconList, saveMap(t, "points_file", "a.csv", "Tag Name,Address,Data Type,Scaling,Raw Low,Raw High,Scaled Low,Scaled High,Scaled Data Type,Clamp Low\na,400001,Word,Linear,0,4095,0,10,Double,0"))
}

func TestMistakesInARegisterList(t *testing.T) {
	const head = "Name,Address,Type"
	for list, want := range map[string]string{
		head + "\na,40001,u16\nb,40002,u16":                               `2: column "Address": "40001" is "holding:0" to makers who number the Modicon way and "holding:40001" to others`,
		head + ",Function\na,40001,u16,3":                                 `2: column "Address": "40001" is "holding:0" to makers`,
		head + "\na,7,u16\nb,8,u16":                                       `2: column "Address": "7" does not say which table`,
		head + ",Register Type\na,7,u16,4":                                `2: column "Register Type": a digit may be a function code or`,
		head + "\na,4.00E+04,u16":                                         `2: column "Address": "4.00E+04" has a thousands separator or an exponent`,
		head + "\na,40.010,bool":                                          `2: column "Address": "40.010" has a thousands separator`,
		head + "\na,,u16":                                                 `2: column "Address": the point has no address`,
		head + "\na,%MW1.4,u16":                                           `2: column "Address": "%MW1.4" names one bit, but`,
		head + "\na,%MW1,Long":                                            `2: column "Type": "Long" has 16 bits for some makers`,
		head + "\na,%MW1,Byte":                                            `2: column "Type": "Byte" is half a register`,
		head + "\na,%MW1,":                                                `2: column "Type": a register needs a type`,
		head + "\na,%MW1,u16\n\na,%MW2,u16":                               `4: column "Name": "a" is already the name of the point on line 2`,
		head + ",Len\na,%MW1,Float,4":                                     `2: column "Len": the type has a length of 2, not 4`,
		head + ",Order\na,%MW1,floatsw,ABCD":                              `2: column "Type": "floatsw" is in the order CDAB, but`,
		head + ",Order\na,%MW1,Float,Little Endian":                       `2: column "Order": "Little Endian" does not settle`,
		head + ",Scale\na,%MW1,u16,0":                                     `2: column "Scale": a scale of 0`,
		head + ",Scale\na,%MW1,u16,1/10":                                  `2: column "Scale": "1/10" is not a number; write the multiplier`,
		head + ",Scale Factor\na,%MW1,u16,-1":                             `2: column "Scale Factor": "-1" may be a power of ten`,
		head + ",Formula\na,%MW1,u16,\nb,%MW2,u16,x/10":                   `3: column "Formula": "x/10" would change the value`,
		head + ",Gain\na,%MW1,u16,1\nb,%MW2,u16,10":                       `3: column "Gain": "10" would change the value`,
		head + ",小数位\na,%MW1,u16,1":                                       `2: column "小数位": "1" would change the value`,
		head + ",Signed\na,%MW1,u16,x":                                    `2: column "Signed": "x" would change the value`,
		head + ",Offset\na,%MW10,u16,0\nb,%MW11,u16,1":                    `1: column "Offset" rises with the address`,
		head + "\na,%MW1,u16\nTime,%MW2,u16":                              `3: column "Name": "Time" is reserved`,
		head + "\n_a,%MW1,u16":                                            `2: column "Name": "_a" starts with _`,
		head + "\nin\\ out,%MW1,u16":                                      `2: column "Name": "in\\ out" has a backslash`,
		head + "\na,001A,u16":                                             `2: column "Address": "001A" looks like hex; if all addresses are, call the column "Address (hex)"`,
		head + "\na,40001-40002,u32":                                      `2: column "Address": "40001-40002" names several registers; give only the first`,
		head + ",Size\na,%MW1,Int,2\nb,%MW2,Long,4\nc,%MW4,Int,2":         `2: column "Size": 2 registers would take in the point on line 3; if the column counts bytes, call it "Bytes"`,
		head + ",Word Order\na,%MW1,Float,BA":                             `2: column "Word Order": "BA" does not settle the order of a float32`,
		head + ",Factor\na,%MW1,u16,-2":                                   `2: column "Factor": "-2" may be a power of ten`,
		head + ",Faktor\na,%MW1,u16,1\nb,%MW2,u16,10":                     `3: column "Faktor": "10" would change the value`,
		"Name,Address,Signed,Type,Len\na,%MW1,no,Word,1\nb,%MW2,no,Int,1": `3: column "Signed": "no" would change the value`,
		head + ",Scaling,Raw High\na,%MW1,u16,None,4095":                  `2: column "Scaling": the row has no scaling and yet a Raw High`,
		head + ",Offset\na,%MW10,u16,\nb,%MW11,u16,1\nc,%MW12,u16,2":      `1: column "Offset" rises with the address`,
		head + ",Function\na,1,u16,03/04":                                 `2: column "Function": "03/04" is not holding`,
		head + ",Bytes\na,%MW1,Int,1":                                     `2: column "Bytes": 1 bytes are not the 2 of the point's registers`,
		head + ",Scael\na,%MW1,u16,2":                                     `1: column "Scael": did you mean "scale"?`,
		head + ",Register\na,%MW1,u16,1":                                  `1: the columns "Address" and "Register" both give the register`,
		head + ",Slave ID\na,%MW1,u16,1\nb,%MW1,u16,2":                    `3: column "Slave ID": the list has points of units 1 and 2`,
		head + "\nK\xfcche,%MW1,u16":                                      `2: the text is not valid UTF-8; save the file as UTF-8, or set encoding`,
		head:                                                              `1: there is no point under the header`,
		"Name,Where,Type\na,1,u16":                                        `1: a register list needs a column called "Address"; this one has "Name", "Where", "Type"`,
		"Name;Address;Type;Scale\na;%MW1;u16;1.000":                       `2: column "Scale": "1.000" can be read in two ways`,
		head + "\na,%MW1,Int\nb,%MW2,u16\nc,%MW3,Int\nd,%MW4,Int":         `2: column "Type": "Int" has 16 bits for some makers and 32 or 64 for others; write int16, int32 or int64, or give 1, 2 or 4 registers in a column Length (also on lines 4, 5)`,
	} {
		_, mistakes := loadMap(t, saveMap(t, "points_file", "a.csv", list))
		expectMapMistakes(t, mistakes, want)
	}
}

func TestAFactorInAUnitIsNotLost(t *testing.T) {
	load := func(unit string) []string {
		_, mistakes := loadMap(t, saveMap(t, "points_file", "a.csv", "Name,Address,Type,Unit\na,%MW1,u16,"+unit))
		return mistakes
	}
	for _, unit := range []string{
		"0.1V", "0.01 kWh", "0.1℃", "0.1%", "0.01", "0.001 m3", "10W", "100 ms", "x0.1 A", "1/10 °C", "V/10", "Hz x 100", "A*0.01", "0.5 K",
	} {
		expectMapMistakes(t, load(unit), fmt.Sprintf(`2: column "Unit": %q holds a factor`, unit))
	}
	for _, unit := range []string{
		"V", "1/min", "1W", "m3/h", "l/100km", "0-10 V", "0.5-4.5 V", "4..20 mA", "10-90 %", "0=off", "PM10", "mg/m3",
	} {
		expectMapMistakes(t, load(unit))
	}
}

func TestAHeadingThatNamesAnotherTable(t *testing.T) {
	list := saveMap(t, "points_file", "a.csv", "Name,Address,Type\nHolding registers,,\na,0,u16\nInput Registers,,\nb,1,u16")
	_, mistakes := loadMap(t, `"register_table":"holding"`, list)
	expectMapMistakes(t, mistakes, `4: the heading says "Input Registers", but register_table is "holding"`)
}

func TestARowOfARegisterListIsCommentedOut(t *testing.T) {
	expectSameMap(t, `{"name":"a","register":"coil:0"}`, saveMap(t, "points_file", "a.csv", "Name,Address\na,coil:0\n#b,coil:1\n# spare"))
}

func TestReservedRegistersAreNoPoints(t *testing.T) {
	expectSameMap(t, `{"name":"a","register":"holding:2","type":"uint16","invalid":["0x8000","0xFFFF"]}`,
		saveMap(t, "points_file", "a.csv", "Name;Address;Type;Invalid\nReserved;%MW0;;\nreserved;%MW1;-;\na;%MW2;u16;0x8000,0xFFFF"))
}

func TestPaddedAddressesMayBeHex(t *testing.T) {
	for header, want := range map[string][]string{"Address": {"a.csv: 0048 on line 3 is taken as decimal"}, "Address (dec)": nil, "Address (hex)": nil} {
		l, mistakes := loadMap(t, `"register_table":"input"`, saveMap(t, "points_file", "a.csv", "Name,"+header+",Type\na,0000,Float\nb,0048,Float"))
		expectMapMistakes(t, append(mistakes, l.warnings...), want...)
	}
}

func TestNumbersThatShareHalfOfTheirRegisters(t *testing.T) {
	l, mistakes := loadMap(t, saveMap(t, "points_file", "a.csv", "Name,Address,Type\na,%MW0,Float\nb,%MW1,Float\nc,%MW4,u32\nd,%MW4,s32\ne,%MW5,u16\nf,input:1,Float"))
	expectMapMistakes(t, append(mistakes, l.warnings...), `"a" (holding:0..1) and "b" (holding:1..2) overlap`)
}

func TestWhatAListLeavesOpenIsSaid(t *testing.T) {
	l, mistakes := loadMap(t, `"register_table":"input"`, saveMap(t, "points_file", "a.csv", "Name,Address,Type,Room,# Gain,Notes,Slave ID\nPower,,,,,,\na,7.1,bool,Lab,10,x,33"))
	expectMapMistakes(t, mistakes)
	expectMapMistakes(t, l.warnings, `a.csv: these columns are not used: "Room";`, "a.csv: a row with only its first cell is taken for a heading: line 2",
		"a.csv: addresses are taken as counted from 0", "a.csv: a spreadsheet turns bit .10 into .1, so check line 3;", "a.csv is a list for unit 33, but another is read; set unit_id = 33")
}

func TestRealRegisterLists(t *testing.T) {
	folder := dataset.Path(t, "register-lists")
	for name, tc := range map[string]struct {
		fields   string
		points   int
		request  string // the start of the first
		mistakes []string
	}{
		"sdm630-input.tsv":             {modiconList, 85, "read input:0..43 ", nil},
		"lambda-heat-pump-holding.tsv": {modiconList, 72, "read holding:0..4 ", nil},
		"meltem-holding.tsv":           {`"addressing":"wire","register_table":"holding"`, 23, "read holding:41000..41007 ", nil},
		"finder-7m-input.tsv": {fields: modiconList, mistakes: []string{
			`85: column "name": "j1 (angle between U1 and I1)" is already the name of the point on line 41`,
			`86: column "name": "j2 (angle`, `87: column "name": "j3 (angle`, `88: column "name": "Power Angle Total`,
		}},
		"deye-holding.tsv": {fields: modiconList, mistakes: []string{
			`49: column "formula": "x < 2? 0:1" would change the value`, `2: column "factor": a scale of 0`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			file := fmt.Sprintf(`"points_file":%q`, filepath.Join(folder, name))
			l, mistakes := loadMap(t, tc.fields, file)
			expectMapMistakes(t, mistakes, tc.mistakes...)
			diff := cmp.Diff(tc.points, len(l.described))
			if diff != "" || tc.points > 0 && !strings.HasPrefix(l.plan[0], tc.request) {
				t.Error(diff, l.plan)
			}
			if _, mistakes := loadMap(t, file); !strings.Contains(strings.Join(mistakes, "\n"), "the Modicon way") {
				t.Errorf("with no addressing, the numbering is not asked about: %v", mistakes)
			}
		})
	}
}
