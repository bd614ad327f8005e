package link

import "testing"

func TestAWindowsPortHasOneName(t *testing.T) {
	for address, want := range map[string]string{"com3": "COM3", "COM3": "COM3", `\\.\com3`: "COM3", "Com10": "COM10"} {
		if got := portName(address); got != want {
			t.Errorf("%s is called %s, want %s", address, got, want)
		}
	}
}
