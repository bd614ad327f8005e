package config

import (
	"testing"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/internal/wire"
)

const (
	inFleet     = "fleet = { endpoints = ['etcd:2379'], member = 'a' }\n"
	listedMeter = "[[inputs.meter]]\ndevices_file = 'd.csv'\n"
	memberList  = "name,address,Member\nm1,x,b\nm2,y,\n"
)

func membersOf(c *Config) []string {
	var members []string
	for _, d := range c.Inputs[0].Devices {
		members = append(members, d.Member)
	}
	return members
}

func TestADeviceInheritsChangesOrDropsItsInputsPin(t *testing.T) {
	c := mustLoad(t, inFleet+`[[inputs.meter]]
member = "a"
address = "x"
devices = [{ name = "m1" }, { name = "m2", member = "b" }, { name = "m3", member = "" }]
`)
	equal(t, membersOf(c), []string{"a", "b", ""})
	equal(t, string(c.Inputs[0].Settings.JSON()), `{"address":"x"}`)
}

func TestAListsColumnPinsOnlyInAFleet(t *testing.T) {
	c := mustLoad(t, inFleet+listedMeter+"member = 'c'\n", "d.csv", memberList)
	equal(t, membersOf(c), []string{"b", "c"})
	equal(t, c.Inputs[0].Devices[0].Tags, map[string]string{})
	equal(t, c.Inputs[0].PinWarning(), "")

	c = mustLoad(t, listedMeter, "d.csv", memberList)
	equal(t, membersOf(c), []string{"", ""})
	equal(t, c.Inputs[0].Devices[0].Tags, map[string]string{"member": "b"})
	if warning := c.Inputs[0].PinWarning(); !hasPart(warning, "is only a tag") {
		t.Errorf("the warning is %q", warning)
	}
}

func TestOtherColumnsAboutMembersStayTags(t *testing.T) {
	for _, head := range []string{"", inFleet} {
		c := mustLoad(t, head+listedMeter, "d.csv", "name,address,tag:member,Members\nm1,x,b,4\n")
		equal(t, c.Inputs[0].Devices[0].Tags, map[string]string{"member": "b", "members": "4"})
		equal(t, c.Inputs[0].PinWarning(), "")
	}
}

func TestACellThatSaysNonePinsToNobody(t *testing.T) {
	c := mustLoad(t, inFleet+listedMeter+"member = 'c'\n", "d.csv", "name,address,member\nm1,x,-\nm2,y,N/A\nm3,z,\n")
	equal(t, membersOf(c), []string{"", "", "c"})
}

func TestAHeaderThatIsNearlyMemberIsAMistakeOnlyInAFleet(t *testing.T) {
	for _, header := range []string{"memebr", "Members"} {
		list := "name,address," + header + "\nm1,x,b\n"
		_, mistakes := load(t, inFleet+listedMeter, "d.csv", list)
		expectMistakes(t, mistakes, `d.csv:1: column "`+header+`": did you mean "member"?`)
		mustLoad(t, listedMeter, "d.csv", list)
		mustLoad(t, inFleet+listedMeter, "d.csv", "name,address,member,"+header+"\nm1,x,a,b\n")
	}
}

func TestMistakesInAPin(t *testing.T) {
	_, mistakes := load(t, oneMeter+"member = 'a'\n")
	expectMistakes(t, mistakes, `p.toml:4: input "env": member: it names a member of a fleet, but the pipeline has no [fleet]`)
	_, mistakes = load(t, inFleet+oneMeter+"member = \"a\\nb\"\n")
	expectMistakes(t, mistakes, `p.toml:5: input "env": member: `)
}

func TestAPluginThatDeclaresMemberKeepsIt(t *testing.T) {
	club := fakeCatalog{{Kind: wire.KindInput, Name: "club", Settings: settings.Describe[struct{ Member string }]()}}
	for _, head := range []string{"", inFleet} {
		writeFiles(t, "p.toml", head+"[[inputs.club]]\nmember = 'x'\ndevices_file = 'd.csv'\n", "d.csv", "name,member\nm1,y\n")
		c, mistakes := Load("p.toml", vocabulary, runCommand, func(Plugins) Catalog { return club })
		expectMistakes(t, mistakes)
		equal(t, membersOf(c), []string{""})
		equal(t, string(c.Inputs[0].Settings.JSON()), `{"member":"x"}`)
		equal(t, string(c.Inputs[0].Devices[0].Settings.JSON()), `{"member":"y"}`)
	}
}

func TestOnlyAMachinesOwnLinksAreLocal(t *testing.T) {
	for link, want := range map[string]bool{
		"/dev/ttyUSB0":       true,
		"COM3":               true,
		"probe.sh#0123abcd":  true,
		"127.0.0.1:502":      true,
		"10.0.0.7:502":       false,
		"COMPRESSOR:502":     false,
		"opc.tcp://plc:4840": false,
		"bus-1":              false,
		"":                   false,
	} {
		if IsLocalLink(link) != want {
			t.Errorf("%q: want %v", link, want)
		}
	}
}
