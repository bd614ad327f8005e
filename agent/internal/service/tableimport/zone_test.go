package tableimport

import (
	"testing"
	"time"
)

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
			_, got := at.In(received).Zone()
			if got != want {
				t.Fatalf("%s at %v: the offset is %d, want %d", name, at, got, want)
			}
		}
	}
}
