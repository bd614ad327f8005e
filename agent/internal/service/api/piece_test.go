package api

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestPiecesAreInOrderAndWithinWhatTheAgentTakes(t *testing.T) {
	note := sdk.Point{Name: "note", Type: sdk.String}
	for name, c := range map[string]struct{ readings, devicePoints, textBytes int }{
		"many readings": {25_000, 1, 1},
		"a wide device": {1000, 500, 1},
		"long texts":    {2000, 1, 4096},
	} {
		read := &sdk.Source{Device: "d", Points: []sdk.Point{note}}
		current := &sdk.Source{Device: "d", Points: append(make([]sdk.Point, c.devicePoints-1), note)}
		text := sdk.StringValue(strings.Repeat("x", c.textBytes))
		var readings []*sdk.Reading
		for i := c.readings; i > 0; i-- {
			readings = append(readings, &sdk.Reading{Source: read, Slot: time.Unix(int64(i), 0), Values: []sdk.Value{text}})
		}

		pieces := cutIntoPieces(readings, map[string]int{"d": c.devicePoints})
		arrived := 0
		for _, part := range pieces {
			var sent, received ImportPiece
			if err := sent.pack(part); err != nil {
				t.Fatal(err)
			}
			request, err := json.Marshal(sent)
			if err != nil || len(request) > maxRequestBytes || json.Unmarshal(request, &received) != nil {
				t.Fatalf("%s: a request of %d bytes: %v", name, len(request), err)
			}
			unpacked, err := received.Unpack(map[string]*sdk.Source{"d": current})
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			for _, r := range unpacked {
				arrived++
				if r.Slot.Unix() != int64(arrived) || r.Source != current || slices.Index(r.Values, text) != c.devicePoints-1 {
					t.Fatalf("%s: reading %d is at %v", name, arrived, r.Slot)
				}
			}
		}
		if arrived != c.readings || len(pieces) < 3 {
			t.Errorf("%s: %d readings in %d pieces", name, arrived, len(pieces))
		}
	}
}

func TestADeviceThatFitsInAPieceIsNotCut(t *testing.T) {
	var readings []*sdk.Reading
	for _, device := range []string{"b", "a"} {
		source := &sdk.Source{Device: device}
		for i := range maxPieceReadings - 1 {
			readings = append(readings, &sdk.Reading{Source: source, Slot: time.Unix(int64(i), 0)})
		}
	}
	for i, piece := range cutIntoPieces(readings, nil) {
		if len(piece) != maxPieceReadings-1 || piece[0].Source != piece[len(piece)-1].Source {
			t.Errorf("piece %d has %d readings, from %s to %s", i, len(piece), piece[0].Source.Device, piece[len(piece)-1].Source.Device)
		}
	}
}

func TestAPieceIsRefusedOnceItsDeviceHasChanged(t *testing.T) {
	energy := func(unit string) []sdk.Point { return []sdk.Point{{Name: "energy", Type: sdk.Float, Unit: unit}} }
	var piece ImportPiece
	read := &sdk.Source{Device: "d", Points: energy("kWh"), Interval: time.Hour}
	if err := piece.pack([]*sdk.Reading{{Source: read, Values: []sdk.Value{sdk.FloatValue(1)}}}); err != nil {
		t.Fatal(err)
	}
	for _, current := range []*sdk.Source{nil, {Points: energy("Wh"), Interval: time.Hour}, {Points: energy("kWh"), Interval: time.Minute}} {
		if _, err := piece.Unpack(map[string]*sdk.Source{"d": current}); err == nil || !strings.Contains(err.Error(), "a reload has changed") {
			t.Errorf("for %+v: %v", current, err)
		}
	}
}

func TestAZoneArrivesWithEveryOffset(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Shanghai", "Africa/Casablanca"} {
		sent, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		received, err := NewZone(sent).Location()
		if err != nil || received.String() != name {
			t.Fatal(received, err)
		}
		for at := time.Unix(0, 0); at.Year() <= 2200; at = at.Add(61 * time.Hour) {
			_, want := at.In(sent).Zone()
			if _, got := at.In(received).Zone(); got != want {
				t.Fatalf("%s at %v: the offset is %d, want %d", name, at, got, want)
			}
		}
	}
}
