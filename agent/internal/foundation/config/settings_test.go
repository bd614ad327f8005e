package config

import "testing"

func TestMistakesAt(t *testing.T) {
	c, _ := load(t, `[[inputs.meter]]
password = "hunter2"
framing = "udp"
points = [
  { name = "a", register = 1 },
  "b",
  { name = "c", regster = 3 },
  { name = "d",
    register = 4 },
]
devices = [{ name = "inline", address = "x", gain = "much" }]
devices_file = "d.csv"
[[outputs.file]]
path = "-"`, "d.csv", "Name,Address\nlisted,y")
	in := c.Inputs[0]
	inline := in.Devices[0].Settings
	row := in.Devices[1].Settings
	for _, c := range []struct {
		settings *Settings
		path     string
		want     string
	}{
		{inline, "points[3].register", `p.toml:9: input "meter": points[3].register: wrong`},
		{row, "points[3].register", `p.toml:9: input "meter": points[3].register: wrong`},
		{row, "points[0].scale", `p.toml:5: input "meter": points[0].scale: wrong`},
		{row, "points[9].scale", `p.toml:4: input "meter": points[9].scale: wrong`},
		{row, "history", `p.toml:1: input "meter": history: wrong`},
		{inline, "address", `p.toml:11: device "inline": address: wrong`},
		{row, "address", `d.csv:2: device "listed", column "Address": wrong`},
		{row, "unit_id", `d.csv:2: device "listed": unit_id: wrong`},
		{row, "", `d.csv:2: device "listed": wrong`},
		{c.Outputs[0].Settings, "", `p.toml:13: output "file": wrong`},
		{c.Outputs[0].Settings, "path", `p.toml:14: output "file": path: wrong`},

		// These have been reported.
		{row, "framing", ""},
		{row, "points[1].name", ""},
		{row, "points[2].register", ""},
		{inline, "gain", ""},
		{inline, "", ""},
	} {
		equal(t, c.settings.MistakesAt(c.path, "wrong").Error(), c.want)
	}
	equal(t, row.MistakesAt("password", `"hunter2" in u:hunter2@y is weak`)[0].Message, `input "meter": password: (secret) in u:(secret)@y is weak`)
}

func TestAPortableFingerprintLeavesOutASettingThatIsThePipelinesFolder(t *testing.T) {
	fingerprint := func() string {
		c := mustLoad(t, oneMeter)
		c.folder.absolute = t.TempDir()
		return c.PortableFingerprint(&Settings{values: map[string]any{"dir": c.folder.absolute}})
	}
	first := fingerprint()
	equal(t, fingerprint(), first)
}
