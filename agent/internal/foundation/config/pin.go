package config

import (
	"fmt"
	"net"
	"regexp"
	"slices"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk/naming"
	"github.com/rollcall-agent/rollcall/plugins/sdk/suggest"
)

const memberKey = "member"

// pinTable stands on a device, or on an input for all its devices.
type pinTable struct {
	Member textOrNumber `example:"\"gateway-a\"" help:"in a fleet, the only member that polls it, as for a serial port or a script that only one machine has"`
}

var pinKeys = settings.Describe[pinTable]()

// readPin returns the member that a table names, or else the inherited one. An empty name takes the pin off.
func readPin(c checker, values map[string]any, inherited string) string {
	member, ok := values[memberKey].(string)
	if !ok {
		return inherited
	}
	if member == "" {
		return ""
	}
	if !c.doc.hasFleet() {
		c.refuseKey(memberKey, "it names a member of a fleet, but the pipeline has no [fleet] table; "+
			"to poll from this machine, remove the key")
		return ""
	}
	if err := naming.Check(member); err != nil {
		c.refuseKey(memberKey, "%v", err)
		return ""
	}
	return member
}

// addPinColumn lets a list's column give the key. Outside a fleet such a column is a tag, as it was before the key
// existed.
func (l *deviceList) addPinColumn() {
	if key := lookup(l.builder.deviceKeys, memberKey); key != nil && l.doc.hasFleet() {
		l.keys = append(l.keys, key)
	}
}

func (c listColumn) isPin() bool {
	return c.setting != nil && c.setting == lookup(deviceKeys, memberKey)
}

// resemblesPin reports whether a column's header is nearly the key. It is a mere tag outside a fleet, beside a column
// that gives the key, and if it counts members.
func (c lookalikeChecker) resemblesPin(column int, foldedHeader string) bool {
	l := c.list
	key := lookup(deviceKeys, memberKey)
	givesKey := func(header string) bool { return l.settingFor(header) == key || l.remarkedSetting(header) == key }
	if !slices.Contains(l.keys, key) || slices.ContainsFunc(l.table.Header.Cells, givesKey) {
		return false
	}
	isName := func(cell string) bool { return cell != "" && !isWholeNumber(cell) && !meansNone(cell) }
	if foldedHeader == memberKey+"s" {
		return anyCell(l.table, column, isName)
	}
	return suggest.Typo(foldedHeader, []string{memberKey}) != ""
}

// PinWarning says that a column which would pin devices in a fleet does not do so here. It is "" if there is none.
func (in *Input) PinWarning() string {
	for _, column := range in.Columns {
		if suggest.Fold(column.Header) == memberKey && column.Became == (listColumn{tag: memberKey}).describe() {
			return fmt.Sprintf("without [fleet], the column %q is only a tag, and this agent polls every row; if that is meant, call it %q",
				column.Header, tagPrefix+memberKey)
		}
	}
	return ""
}

// PinMistake places a mistake on the device's pin, or on the device if it has none of its own.
func (d *Device) PinMistake(message string) Mistakes { return d.mistakesOnDevice(memberKey, message) }

// localLink matches a file, such as a serial port, and a link that ends in a checksum, as that of a script does.
var localLink = regexp.MustCompile(`^/|#[0-9a-f]{8}$`)

// IsLocalLink reports whether a link's name means something else on each machine. A name of an unknown form does
// not, since two members must never take one gateway for two.
func IsLocalLink(link string) bool {
	if host, _, err := net.SplitHostPort(link); err == nil && IsLoopback(host) {
		return true
	}
	return localLink.MatchString(link) || serialPort.MatchString(link)
}
