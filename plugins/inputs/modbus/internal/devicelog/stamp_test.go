package devicelog

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rollcall-agent/rollcall/plugins/inputs/modbus/internal/codec"
)

var (
	unixStamp = Stamp{Form: Seconds, Epoch: time.Unix(0, 0).UTC()}
	year2000  = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
)

func unhex(text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return data
}

func zoneOf(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

var stampCases = []struct {
	stamp      Stamp
	data, want string
}{
	{unixStamp, "695B 6F80", "2026-01-05 08:00:00"},
	{Stamp{Form: Seconds, Epoch: unixStamp.Epoch, Order: codec.Orders["CDAB"]}, "6F80 695B", "2026-01-05 08:00:00"},
	{Stamp{Form: Seconds, Epoch: unixStamp.Epoch, Order: codec.Orders["BADC"]}, "5B69 806F", "2026-01-05 08:00:00"},
	{Stamp{Form: Seconds, Epoch: unixStamp.Epoch, Order: codec.Orders["DCBA"]}, "806F 5B69", "2026-01-05 08:00:00"},
	{unixStamp, "8000 0000", "2038-01-19 03:14:08"},
	{Stamp{Form: Seconds, Epoch: year2000}, "0001 5181", "2000-01-02 00:00:01"},
	{Stamp{Form: Bytes, Fields: "YMDhms"}, "1A0C 1F17 3B3A", "2026-12-31 23:59:58"},
	{Stamp{Form: BCD, Fields: "smh-DMY"}, "5859 2300 3112 2600", "2026-12-31 23:59:58"},
	{Stamp{Form: Registers, Fields: "DMYhm"}, "001D 0002 07EC 0007 001E", "2028-02-29 07:30:00"},
	{unixStamp, "0000 0000", ""},
	{unixStamp, "FFFF FFFF", ""},
	{Stamp{Form: BCD, Fields: "YMDhms"}, "2601 0508 001A", ""},
	{Stamp{Form: BCD, Fields: "YMDhms"}, "2602 2908 0000", ""},
	{Stamp{Form: BCD, Fields: "YMDhms"}, "2601 0524 0000", ""},
	{Stamp{Form: Bytes, Fields: "YMDhms"}, "7E01 0508 0000", ""},
}

func TestTimesAreReadAndWritten(t *testing.T) {
	for _, tc := range stampCases {
		wall, ok := tc.stamp.Decode(unhex(tc.data))
		if ok != (tc.want != "") || ok && wall.Format(time.DateTime) != tc.want {
			t.Errorf("%s is %v, %v; want %q", tc.data, wall, ok, tc.want)
		}
		if got := tc.stamp.Encode(wall); ok && !slices.Equal(got, unhex(tc.data)) {
			t.Errorf("%s is written as % X, want %s", tc.want, got, tc.data)
		}
	}
}

// Bytes that pass for a time must be the way in which that time is written.
func FuzzDecodeInventsNoTime(f *testing.F) {
	for _, tc := range stampCases {
		f.Add(unhex(tc.data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = append(slices.Clone(data), make([]byte, 12)...)
		for _, s := range []Stamp{
			unixStamp, {Form: Bytes, Fields: "YMDhms"}, {Form: BCD, Fields: "smhDMY"}, {Form: Registers, Fields: "YMDhms"},
		} {
			wall, ok := s.Decode(data)
			want := data[:2*s.Words()]
			got := s.Encode(wall)
			if s.Form == Registers && data[0] == 0 { // a year of two digits
				want = want[2:]
				got = got[2:]
			}
			if ok && !slices.Equal(got, want) {
				t.Errorf("%+v reads % X as %v, which is % X", s, want, wall, got)
			}
		}
	})
}

func TestALocalTimeAlwaysIncludesItsTrueInstant(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := Stamp{Form: BCD, Fields: "YMDhms", Local: true}
	for _, name := range []string{
		"Europe/Berlin", "America/St_Johns", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia", "Africa/Casablanca",
	} {
		zone := zoneOf(t, name)
		doubled := 0
		for range 3000 {
			_, change := year2000.Add(time.Duration(random.Int64N(20*365)) * 24 * time.Hour).In(zone).ZoneBounds()
			at := change.Add(time.Duration(random.Int64N(6*3600)-3*3600) * time.Second)
			wall, ok := s.Decode(s.Encode(at))
			instants := s.Instants(wall, zone)
			if !ok || !slices.ContainsFunc(instants, at.Equal) {
				t.Fatalf("%v in %s comes back as %v", at, name, instants)
			}
			for _, other := range instants {
				if other.In(zone).Format(time.DateTime) != at.Format(time.DateTime) {
					t.Fatalf("%v in %s may not be %v", at, name, other)
				}
			}
			doubled += len(instants) - 1
		}
		if doubled == 0 {
			t.Errorf("no time in %s came twice", name)
		}
	}
	if got := s.Instants(time.Date(2026, 3, 29, 2, 30, 0, 0, time.UTC), zoneOf(t, "Europe/Berlin")); got != nil {
		t.Errorf("a time that spring skips is %v", got)
	}
}
