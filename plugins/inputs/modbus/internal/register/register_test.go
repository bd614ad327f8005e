package register

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"holding:0": "holding:0", "input:0x48": "input:72", "coil:65535": "coil:65535", "Discrete: 0X1f": "discrete:31",
		"holding:010": "holding:10", "holding:40001": "holding:40001", "%MW10": "holding:10", "%M3": "coil:3",
	} {
		for _, modicon := range []bool{false, true} {
			if got, err := Parse(text, modicon); err != nil || got.String() != want {
				t.Errorf("Parse(%q, %v) = %v, %v; want %s", text, modicon, got, err, want)
			}
		}
	}
}

func TestModiconNumbersNeedTheSetting(t *testing.T) {
	for text, want := range map[string]string{
		"40001": "holding:0", "400001": "holding:0", "4x0001": "holding:0", "4X1": "holding:0", "49999": "holding:9998",
		"465536": "holding:65535", "30073": "input:72", "10001": "discrete:0", "00001": "coil:0", "000017": "coil:16",
	} {
		if got, err := Parse(text, true); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
		_, err := Parse(text, false)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "addressing") {
			t.Errorf("without the setting, Parse(%q) says: %v", text, err)
		}
	}
	if _, err := Parse("40001", false); !strings.Contains(err.Error(), `"holding:40001"`) {
		t.Errorf("the other reading is missing from: %v", err)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{
		"", "0", "100", "4001", "40000", "465537", "20001", "4000001", "0x0010", "holding", "holding:", ":1",
		"holding:-1", "holding:+1", "holding:65536", "holding:1.5", "holding:1_0", "holdings:1", "none:1",
	} {
		for _, modicon := range []bool{false, true} {
			if got, err := Parse(text, modicon); err == nil {
				t.Errorf("Parse(%q, %v) = %v", text, modicon, got)
			}
		}
	}
}

func TestParseListed(t *testing.T) {
	for _, tc := range []struct {
		text      string
		table     Table
		numbering Numbering
		want      string // the address and its bit, or a part of the refusal
	}{
		{"40001", 0, Modicon, "holding:0 -1"},
		{"400010.4", 0, Modicon, "holding:9 4"},
		{"4x0001", Holding, Modicon, "holding:0 -1"},
		{"%MW10:X15", 0, Unstated, "holding:10 15"},
		{"0x0010", Input, Unstated, "input:16 -1"},
		{"6000H", Holding, Modicon, "holding:24576 -1"},
		{"41000", Holding, Wire, "holding:41000 -1"},
		{"3000", Holding, OneBased, "holding:2999 -1"},
		{"40001", Holding, Unstated, `"holding:0" to makers who number the Modicon way and "holding:40001" to others`},
		{"400001", Holding, Unstated, `set addressing = "modicon"`},
		{"400001", Holding, Wire, "from 0 to 65535"},
		{"0", Holding, OneBased, "from 1 to 65536"},
		{"100", Holding, Modicon, "not a Modicon number"},
		{"0x0010", Coil, Modicon, "not a Modicon number"},
		{"0x0010", 0, Unstated, "register_table"},
		{"40001", Input, Modicon, "its table is given as input"},
		{"40.001", Holding, Wire, "not a register"},
	} {
		l, err := ParseListed(tc.text, tc.table, tc.numbering)
		got := fmt.Sprint(l.Span, " ", l.Bit)
		if err == nil && got != tc.want || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%v: got %s, %v", tc, got, err)
		}
	}
}

func FuzzParseListed(f *testing.F) {
	for _, seed := range []string{"holding:0", "400010.4", "4x0001", "65536", "6000H", "%MW10"} {
		f.Add(seed, uint8(3), uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, table, numbering uint8) {
		l, err := ParseListed(text, Table(table%5), []Numbering{Unstated, Wire, OneBased, Modicon}[numbering%4])
		if err != nil {
			return
		}
		if again, err := Parse(l.String(), false); err != nil || again != l.Span {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, l, again, err)
		}
		if numbering%4 == 0 && isModicon(text) {
			if _, err := Parse(text, false); err != nil {
				t.Fatalf("%q is guessed to be %v", text, l)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"holding:0", "input:0x48", "40001", "4x0001", "465536", "0x10"} {
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, text string, modicon bool) {
		s, err := Parse(text, modicon)
		if err != nil {
			return
		}
		if again, err := Parse(s.String(), false); err != nil || again != s {
			t.Fatalf("%q is %v, which reads back as %v, %v", text, s, again, err)
		}
	})
}
