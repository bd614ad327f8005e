package rope

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestDefaults(t *testing.T) {
	in, _ := configure(t, `"sensor":"127.0.0.1:19001"`)
	shape, plan, err := in.Describe()
	must(t, err)
	want := sdk.Shape{
		Axis: sdk.Axis{Name: "distance", Unit: "mm", Step: 0.5}, Encoding: sdk.Int16,
		Channels: []sdk.Channel{{Name: "lf", Scale: 1}, {Name: "lma", Scale: 1}},
	}
	if diff := cmp.Diff(want, shape); diff != "" {
		t.Error(diff)
	}

	wantPlan := []string{
		"listen for UDP on 127.0.0.1:19000",
		"frame: address in byte 0, function in byte 1, status in byte 2, index in bytes 3 to 6, count in bytes 7 to 8, int16 samples from byte 9, checksum crc16-modbus",
		"length: not known, so no run can be complete; set length_mm, or give stream start --length-mm",
		"a run ends after a halt of 30m0s",
		"start: send 01 01 C1 E0 to 127.0.0.1:19001, and expect 01 01 C1 E0",
		"stop: send 01 02 81 E1 to 127.0.0.1:19001, and expect 01 02 81 E1",
	}
	if diff := cmp.Diff(wantPlan, plan); diff != "" {
		t.Error(diff)
	}
}

func TestMistakesAreAllReportedAtTheirSettings(t *testing.T) {
	for fields, want := range map[string]string{
		`"listen":"19000","spacing_mm":0,"sensor":":1","idle_timeout":0,"reorder_time":0`: "idle_timeout listen reorder_time sensor spacing_mm",

		`"length_mm":0,"length_tolerance":1,"halt_limit":1000`:            "halt_limit length_mm length_tolerance",
		`"frame":{"position_mm":0.01}`:                                    "frame.position_size",
		`"frame":{"position_size":4}`:                                     "frame.position_at frame.position_mm",
		`"frame":{"position_size":2,"position_mm":0.01,"samples_at":11}`:  "frame.position_size",
		`"frame":{"position_size":4,"position_mm":-0.01,"samples_at":13}`: "",
		`"channels":[]`: "channels",
		`"channels":[{"name":"a"},{"name":"a","scale":0}]`:      "channels[1].name channels[1].scale",
		`"channels":[{"name":"status"}]`:                        "channels[0].name",
		`"allow":["::1","192.0.2.0/24","sensor"]`:               "allow[2]",
		`"allow":[],"buffer":10,"socket_buffer":2000000000`:     "allow buffer socket_buffer",
		`"sensor_address":256`:                                  "sensor_address",
		`"commands":{"start":"0","stop":"01","timeout":0}`:      "commands.start commands.stop commands.timeout",
		`"frame":{"index_at":2,"count_size":3}`:                 "frame.count_at frame.index_at",
		`"frame":{"index":"frames","data_function":256}`:        "frame.data_function frame.samples_per_frame",
		`"frame":{"index_size":1,"first_index":256}`:            "frame.first_index frame.index_size",
		`"frame":{"free_running":true,"first_index":1}`:         "frame.first_index",
		`"frame":{"index":"none","free_running":true}`:          "frame.free_running",
		`"frame":{"samples_per_frame":3000,"checksum_from":10}`: "frame.checksum_from frame.max_size",
		`"frame":{"index":"none","count_at":3,"samples_at":5}`:  "",
	} {
		_, err := configure(t, fields)
		var paths []string
		for _, m := range settings.Mistakes(err) {
			paths = append(paths, m.Path)
		}
		slices.Sort(paths)
		if strings.Join(paths, " ") != want {
			t.Errorf("%s: %v; want mistakes at %q", fields, err, want)
		}
	}
}

func TestEverySettingHasHelpAndEveryChecksumExists(t *testing.T) {
	all := settings.Describe[input]()
	for len(all) > 0 {
		s := all[0]
		all = append(all[1:], s.Fields...)
		if s.Help == "" {
			t.Errorf("%s has no help", s.Name)
		}
		if s.Name == "checksum" {
			for _, name := range s.Choices {
				_, err := configure(t, `"frame":{"checksum":"`+name+`"}`)
				must(t, err)
			}
		}
	}
}
