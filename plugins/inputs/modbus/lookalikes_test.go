package modbus

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

// If such a column became a tag, every device on a line would be read at the default unit id.
func TestHeadersThatMayBeMeantForTheUnitID(t *testing.T) {
	field, _ := reflect.TypeFor[device]().FieldByName("UnitID")
	lookalikes := regexp.MustCompile(field.Tag.Get("lookalikes"))
	for _, header := range []string{"Unit", "Unit No.", "ID", "UID", "Device ID", "Node", "Station No", "Slave #", "Bus Address", "通讯地址"} {
		if !lookalikes.MatchString(suggest.Fold(header)) {
			t.Errorf("%q would be taken for a tag", header)
		}
	}
	for _, header := range []string{"Room", "Room ID", "Asset No", "Line", "Business Unit"} {
		if lookalikes.MatchString(suggest.Fold(header)) {
			t.Errorf("%q would not be taken for a tag", header)
		}
	}
}
