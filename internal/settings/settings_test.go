package settings

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

type point struct {
	Name  string  `required:"true"`
	Scale float64 `default:"1"`
}

type retry struct {
	Wait time.Duration `default:"2s"`
}

type shared struct {
	Token string `secret:"true" help:"for the API" example:"\"x\""`
}

type everything struct {
	shared
	UnitID   uint8  `default:"1" min:"0" max:"247" lookalikes:"^id$"`
	Framing  string `toml:"frame" choices:"tcp,rtu"`
	KeepOpen bool   `default:"true"`
	File     string `type:"path"`
	Limit    int64  `type:"size" default:"1KiB"`
	Max      *int16
	Host     netip.Addr
	Headers  map[string]string
	Retry    retry
	Points   []point
	Skipped  chan int `toml:"-"`
}

func TestDescribe(t *testing.T) {
	want := []*wire.Setting{
		{Name: "token", Type: wire.Setting_STRING, Secret: true, Help: "for the API", Example: `"x"`},
		{Name: "unit_id", Type: wire.Setting_INTEGER, Default: "1", Min: new(0.0), Max: new(247.0), Lookalikes: "^id$"},
		{Name: "frame", Type: wire.Setting_STRING, Choices: []string{"tcp", "rtu"}},
		{Name: "keep_open", Type: wire.Setting_BOOLEAN, Default: "true"},
		{Name: "file", Type: wire.Setting_PATH},
		{Name: "limit", Type: wire.Setting_SIZE, Default: "1KiB"},
		{Name: "max", Type: wire.Setting_INTEGER},
		{Name: "host", Type: wire.Setting_TEXT},
		{Name: "headers", Type: wire.Setting_MAP},
		{Name: "retry", Type: wire.Setting_TABLE, Fields: []*wire.Setting{{Name: "wait", Type: wire.Setting_DURATION, Default: "2s"}}},
		{Name: "points", Type: wire.Setting_TABLE, List: true, Fields: []*wire.Setting{
			{Name: "name", Type: wire.Setting_STRING, Required: true},
			{Name: "scale", Type: wire.Setting_FLOAT, Default: "1"},
		}},
	}
	if diff := cmp.Diff(want, Describe[everything](), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestDescribeNamesTheProgrammersMistake(t *testing.T) {
	for want, describe := range map[string]func() []*wire.Setting{
		"setting a: a chan int cannot": Describe[struct{ A chan int }],
		"setting b: a int cannot": Describe[struct {
			B int `type:"path"`
		}],
		"setting c: min": Describe[struct {
			C int `min:"low"`
		}],
		"setting d: default": Describe[struct {
			D time.Duration `default:"10"`
		}],
		"setting f: lookalikes": Describe[struct {
			F int `lookalikes:"(id"`
		}],
		"setting e: a list": Describe[struct {
			E []string `default:"x"`
		}],
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.HasPrefix(got, want) {
					t.Errorf("got the panic %s", got)
				}
			}()
			describe()
		})
	}
}

var compareOptions = cmp.Options{
	cmp.AllowUnexported(everything{}),
	cmp.Comparer(func(a, b netip.Addr) bool { return a == b }),
}

func TestDecode(t *testing.T) {
	defaults := everything{UnitID: 1, KeepOpen: true, Limit: 1024, Retry: retry{Wait: 2 * time.Second}}
	for object, change := range map[string]func(*everything){
		``: func(*everything) {},
		`{"unit_id":0,"keep_open":false}`: func(e *everything) {
			e.UnitID = 0
			e.KeepOpen = false
		},
		`{"token":"t","max":0}`: func(e *everything) {
			e.Token = "t"
			e.Max = new(int16(0))
		},
		`{"host":"10.0.0.1"}`:               func(e *everything) { e.Host = netip.MustParseAddr("10.0.0.1") },
		`{"retry":{"wait":5}}`:              func(e *everything) { e.Retry.Wait = 5 },
		`{"points":[null,{"name":"volt"}]}`: func(e *everything) { e.Points = []point{{}, {"volt", 1}} },
	} {
		var got everything
		want := defaults
		change(&want)
		if err := Decode([]byte(object), &got); err != nil {
			t.Errorf("%s: %v", object, err)
		}
		if diff := cmp.Diff(want, got, compareOptions); diff != "" {
			t.Errorf("%s: %s", object, diff)
		}
	}
}

func TestDecodeReportsEveryMistakeWithItsPath(t *testing.T) {
	err := Decode([]byte(`{"unit_id":-1,"max":40000,"host":"","points":[{},{"scale":"x"}]}`), new(everything))
	var got []string
	for _, m := range Mistakes(errors.Join(err, errors.New("plain"))) {
		got = append(got, m.Error())
	}
	want := []string{
		"unit_id: must be from 0 to 255",
		"max: must be from -32768 to 32767",
		"points[1].scale: the value does not fit a float64",
		": plain",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOverrideLeavesWhatACopySharesAlone(t *testing.T) {
	original := func() everything {
		return everything{UnitID: 7, Max: new(int16(1)), Headers: map[string]string{"a": "1"}, Points: []point{{"a", 2}}}
	}
	input := original()
	device := input
	if err := Override([]byte(`{"max":2,"headers":{"b":"2"},"points":[{"name":"b"}]}`), &device); err != nil {
		t.Fatal(err)
	}
	want := everything{UnitID: 7, Max: new(int16(2)), Headers: map[string]string{"b": "2"}, Points: []point{{"b", 1}}}
	if diff := cmp.Diff([]everything{original(), want}, []everything{input, device}, compareOptions); diff != "" {
		t.Error(diff)
	}
}

func TestParse(t *testing.T) {
	// A nil value stands for a refusal.
	for typ, cases := range map[wire.Setting_Type]map[string]any{
		wire.Setting_INTEGER: {"010": int64(10), "0x1F": int64(31), "-3": int64(-3), "0x-1": nil, "1.5": nil, "": nil, "9223372036854775808": nil},
		wire.Setting_FLOAT:   {"0.1": 0.1, "-1e3": -1000.0, "NaN": nil, "inf": nil, "1e999": nil, "0,1": nil},
		wire.Setting_BOOLEAN: {"TRUE": true, "yes": true, "0": false, "Off": false, "maybe": nil},
		wire.Setting_DURATION: {
			"500ms": int64(500 * time.Millisecond), "1.5 s": int64(1500 * time.Millisecond), "30d": int64(720 * time.Hour), "0s": int64(0),
			"10": nil, "0": nil, "-1s": nil, "": nil, "1,5s": nil, "999999d": nil,
		},
		wire.Setting_SIZE:   {"10GB": int64(1e10), "1.5 KiB": int64(1536), "10": nil, "1,5GB": nil, "-1MB": nil, "9EiB": nil, "": nil},
		wire.Setting_STRING: {" 10 ": " 10 "},
	} {
		for text, want := range cases {
			got, err := Parse(typ, text)
			if err != nil {
				got = nil
			}
			if got != want {
				t.Errorf("%v %q: got %v (%v), want %v", typ, text, got, err, want)
			}
		}
	}
}
