package modbus

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestDescribe(t *testing.T) {
	d, got, err := describeDevice(t, newPlugin(nil), `"address":"PLC","points":[
		{"name":"temperature","register":"holding:0","type":"int16","scale":0.1,"unit":"°C"},
		{"name":"alarm","register":"holding:1","bit":3},
		{"name":"mode","register":"holding:2","type":"uint16"},
		{"name":"energy","register":"input:0x48","type":"uint64","counter":true},
		{"name":"pump","register":"coil:7"}]`)
	want := sdk.Device{
		Link: "plc:502",
		Points: []sdk.Point{
			{Name: "temperature", Type: sdk.Float, Unit: "°C"}, {Name: "alarm", Type: sdk.Bool}, {Name: "mode", Type: sdk.Int},
			{Name: "energy", Type: sdk.Uint, Counter: true}, {Name: "pump", Type: sdk.Bool},
		},
		Plan: []string{
			"read coil:7 (function 01) for pump",
			"read holding:0..2 (function 03) for temperature, alarm, mode",
			"read input:72..75 (function 04) for energy",
		},
		MatchesAnswers: true,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	wantLimits := []sdk.Limits{{Min: -3276.8, Max: 3276.7}, {}, {Max: 65535}, {Max: 1<<64 - 1}, {}}
	if diff := cmp.Diff(wantLimits, sdk.LimitDescriber(d).DescribeLimits()); diff != "" {
		t.Error(diff)
	}
}

func mistakePaths(err error) string {
	var out []string
	for _, m := range settings.Mistakes(err) {
		out = append(out, m.Path)
	}
	return strings.Join(out, " ")
}

func TestMistakesInAPoint(t *testing.T) {
	for point, want := range map[string]string{
		`"register":"40001","type":"int16"`:                                                                     "register",
		`"register":"coils:1"`:                                                                                  "register",
		`"register":"holding:65535","type":"int32"`:                                                             "register",
		`"register":"holding:0"`:                                                                                "type",
		`"register":"holding:0","type":"bool"`:                                                                  "type",
		`"register":"holding:0","bit":16`:                                                                       "bit",
		`"register":"holding:0","type":"float32","bit":1`:                                                       "bit",
		`"register":"holding:0","bit":1,"scale":2,"device_time":"unix"`:                                         "scale device_time",
		`"register":"holding:0","type":"int16","invalid":["1","0x10000"]`:                                       "invalid[1]",
		`"register":"input:0","type":"uint16","device_time":"unix"`:                                             "device_time",
		`"register":"input:0","type":"float32","device_time":"unix"`:                                            "device_time",
		`"register":"input:0","type":"uint32","device_time":"unix_ms"`:                                          "device_time",
		`"register":"input:0","type":"string"`:                                                                  "length",
		`"register":"input:0","type":"string","length":2,"invalid":["0"],"scale":2`:                             "invalid scale",
		`"register":"input:0","type":"base10000","length":5`:                                                    "length",
		`"register":"input:0","type":"int32","length":4,"chars_per_register":1`:                                 "chars_per_register length",
		`"register":"input:0","type":"bcd16","bit":0`:                                                           "bit",
		`"register":"input:0","bit":9,"bits":8`:                                                                 "bits",
		`"register":"input:0","type":"bool","bit":0,"bits":2`:                                                   "bits",
		`"register":"input:0","type":"int16","scale_register":"holding:1"`:                                      "scale_register",
		`"register":"input:0","type":"int16","scale_register":"input:125"`:                                      "scale_register",
		`"register":"input:0","type":"int32","scale_register":"input:1"`:                                        "scale_register",
		`"register":"input:0","type":"int16","raw_low":0,"raw_high":1,"scaled_low":0`:                           "scaled_high",
		`"register":"input:0","type":"int16","raw_low":1,"raw_high":1,"scaled_low":0,"scaled_high":1`:           "raw_high",
		`"register":"input:0","type":"int16","raw_low":0,"raw_high":1,"scaled_low":0,"scaled_high":1,"scale":2`: "raw_low",
		`"register":"x","type":"int16","order":"AB","scale":0`:                                                  "register order scale",
		`"register":"coil:0","type":"int16","order":"CDAB","bit":0`:                                             "type order bit",
		`"register":"discrete:0","invalid":["1"],"offset":1,"counter":true`:                                     "invalid offset counter",
	} {
		_, _, err := describeDevice(t, newPlugin(nil), `"address":"plc","points":[{`+point+`}]`)
		if got := strings.ReplaceAll(mistakePaths(err), "points[0].", ""); got != want {
			t.Errorf("%s: mistakes in %q, want %q\n%v", point, got, want, err)
		}
	}
}

func TestAllMistakesComeAtOnce(t *testing.T) {
	_, _, err := describeDevice(t, newPlugin(nil), `"address":"plc:x","max_registers":1,"points":[
		{"register":"input:0","type":"uint32","device_time":"unix"},
		{"register":"input:2","type":"uint32","device_time":"unix"},
		{"register":"30005","type":"uint16"}]`)
	const want = "address points[1].device_time points[2].register max_registers"
	if got := mistakePaths(err); got != want {
		t.Errorf("mistakes in %q, want %q", got, want)
	}
}

func TestDescribeToleratesZeroValues(t *testing.T) {
	for _, points := range [][]pointSettings{nil, {}, {{}}, {{Type: "int16"}}, {{Register: "coil:0"}}} {
		if _, err := (&device{plugin: newPlugin(nil), mapSettings: mapSettings{Points: points}}).Describe(); err == nil {
			t.Errorf("%v passes", points)
		}
	}
}

func TestDevicesShareLinksAndLayouts(t *testing.T) {
	const bit0 = `"points":[{"register":"holding:0","bit":0}]`
	const bit1 = `"points":[{"register":"holding:0","bit":1}]`
	shared := newPlugin(nil)
	first := newDevice(t, shared, addressField("plc"), bit0)
	if d := newDevice(t, shared, addressField("PLC:502"), bit1); d.link != first.link || d.layout == first.layout {
		t.Error("one address with other points must share the link alone")
	}
	if d := newDevice(t, shared, addressField("plc:503"), bit0); d.link == first.link || d.layout != first.layout {
		t.Error("another address with the same points must share the layout alone")
	}
	if d := newDevice(t, shared, addressField("plc"), bit0, `"max_gap":1`); d.layout == first.layout {
		t.Error("other limits must have their own layout")
	}
}

func TestSettingsAreDescribed(t *testing.T) {
	taken := []string{"name", "interval", "offset", "timeout", "demote_after", "tags", "devices", "devices_file"}
	for _, s := range settings.Describe[device]() {
		if s.Help == "" || slices.Contains(taken, s.Name) {
			t.Errorf("%s has no help, or is a key of the core", s.Name)
		}
		for _, field := range s.Fields {
			if field.Help == "" {
				t.Errorf("%s.%s has no help", s.Name, field.Name)
			}
			if err := new(pointSettings).set(field.Name, "1"); s.Name == "points" && err != nil {
				t.Errorf("a file cannot give %s: %v", field.Name, err)
			}
		}
	}
	for field, known := range map[string][]string{
		"Type":       slices.AppendSeq(slices.AppendSeq([]string{"bool"}, maps.Keys(codec.Types)), maps.Keys(codec.OtherTypes)),
		"Order":      slices.Collect(maps.Keys(codec.Orders)),
		"DeviceTime": slices.Collect(maps.Keys(codec.Clocks)),
	} {
		f, _ := reflect.TypeFor[pointSettings]().FieldByName(field)
		offered := slices.Sorted(strings.SplitSeq(f.Tag.Get("choices"), ","))
		slices.Sort(known)
		if !slices.Equal(offered, known) {
			t.Errorf("%s offers %v, and the codec knows %v", field, offered, known)
		}
	}
}
