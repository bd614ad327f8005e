package exec

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/settings"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

type keys = map[string]any

// describe describes a device with the keys k. Unless k gives points, the device has one point, v.
func describe(k keys) (*device, sdk.Device, error) {
	all := keys{"command": "probe", "points": []keys{{"name": "v"}}}
	maps.Copy(all, k)
	object, err := json.Marshal(all)
	if err != nil {
		return nil, sdk.Device{}, err
	}
	d := new(device)
	if err := settings.Decode(object, d); err != nil {
		return nil, sdk.Device{}, err
	}
	described, err := d.Describe()
	return d, described, err
}

func newDevice(t testing.TB, k keys) *device {
	t.Helper()
	d, _, err := describe(k)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// outcome puts a poll on one line: each point's value or problem, and then any time.
func outcome(d *device, read func(*sdk.Reading) error) string {
	r := &sdk.Reading{Values: make([]sdk.Value, len(d.Points))}
	if err := read(r); err != nil {
		return fmt.Sprintf("%s: %v", sdk.QualityOf(err), err)
	}
	parts := make([]string, len(r.Values))
	for i, v := range r.Values {
		parts[i] = v.String()
	}
	for _, p := range r.Problems {
		parts[p.Point] += fmt.Sprintf("%s: %s", p.Quality, p.Reason)
	}
	if !r.DeviceTime.IsZero() {
		parts = append(parts, fmt.Sprint("at ", r.DeviceTime.UnixNano()))
	}
	return strings.Join(parts, " | ")
}

// matches treats a final … in the expected text as a wildcard.
func matches(got, want string) bool {
	start, open := strings.CutSuffix(want, "…")
	return got == want || open && strings.HasPrefix(got, start)
}

func TestWhatIsPrintedBecomesAValueOrAProblem(t *testing.T) {
	typed := func(typ string) keys { return keys{"points": []keys{{"name": "v", "type": typ}}} }
	two := keys{"points": []keys{{"name": "a"}, {"name": "b"}}}
	const disks = "disk,path=/,fs=ext4 v=1\ndisk,path=/my\\ data,fs=ext4 v=2\nmem v=3\n"
	for _, c := range []struct {
		printed  string
		settings keys
		want     string
	}{
		{"m v=21.9", nil, "21.9"},
		{"m v=0\n", nil, "0.0"},
		{"m a=.5,b=-1.E+3\n", two, "0.5 | -1000.0"},
		{"m v=-9223372036854775808i", typed("int"), "-9223372036854775808"},
		{"m v=18446744073709551615u", typed("uint"), "18446744073709551615"},
		{"m v=F", typed("bool"), "false"},
		{"\uFEFF# a \"comment\ttoo\r\n\r\n \tm,t=1\t\tv=1 \t1700000000000000007 \r\n# the end", nil, "1.0 | at 1700000000000000007"},
		{"m v=\"C:\\temp\\new \\\"x\\\"\t\\\\\n# y\"\nn w=1", typed("string"), "C:\\temp\\new \"x\"\t\\\n# y"},
		{"m,t=\"x a=1\nm,t=y\\ z=\"  junk\nm b=2", two, "1.0 | 2.0"},

		{"m v=42i", nil, `BadConfigurationError: the field "v" has the type int, and the point float; if that is meant, set type = "int"`},
		{"m v=1.5", typed("int"), `BadConfigurationError: the field "v" has the type float…`},
		{`m v="0"`, nil, `BadConfigurationError: the field "v" has the type string…`},
		{"m a=1,c=3", two, `1.0 | BadConfigurationError: the field "b" is missing; m has a, c`},
		{"m a=1\nm b=\n", two, `1.0 | BadCommunicationError: no sound line has the field "b", and one is not line protocol: line 2: …`},
		{"m a=1,b=NaN", two, "BadCommunicationError: the output is not line protocol: line 1: …"},
		{"m v=1e999", nil, "BadCommunicationError: …"},
		{"m v=21,5", nil, "BadCommunicationError: …"},
		{"m v=1 234 5", nil, "BadCommunicationError: …"},
		{"m v=9223372036854775808i", typed("int"), "BadCommunicationError: …"},
		{`m v="cut`, typed("string"), "BadCommunicationError: …"},
		{`{"v": 1}`, nil, "BadCommunicationError: the output is not line protocol…"},
		{"\n# nothing\n", nil, "BadDeviceFailure: probe printed no line"},

		{disks, nil, `BadConfigurationError: both disk,fs=ext4,path=/ and disk,fs=ext4,path=/my data have the field "v"; choose with measurement or match`},
		{disks, keys{"match": keys{"path": "/my data"}}, "2.0"},
		{disks, keys{"match": keys{"path": ""}}, "3.0"},
		{disks, keys{"measurement": "disk", "match": keys{"path": "/"}, "points": []keys{{"name": "v"},
			{"name": "data", "field": "v", "match": keys{"path": "/my data"}},
			{"name": "mem", "field": "v", "measurement": "mem", "match": keys{"path": ""}}}}, "1.0 | 2.0 | 3.0"},
		{disks, keys{"measurement": "cpu"}, "BadConfigurationError: no line matches cpu; the first is disk,fs=ext4,path=/"},

		{"m v=1\nm v=2", nil, "2.0"},
		{"m v=1 1700000000020\nm v=2 1700000000010", keys{"precision": "ms"}, "1.0 | at 1700000000020000000"},
		{"m v=1 1700000000", nil, "BadConfigurationError: its timestamp, read as ns, is 1970-01-01T00:00:01Z; set precision…"},
		{"m v=1 1700000000000000", nil, "BadConfigurationError: its timestamp…"},
		{"m v=1 234", nil, "BadConfigurationError: its timestamp…"},
		{"m v=1\nm v=2 10", nil, "1.0"},
		{"m a=1 1700000990\nm b=2 1700000980", keys{"precision": "s", "points": two["points"]}, "1.0 | 2.0 | at 1700000980000000000"},
		{"m a=1 1700000990\nm b=2 1700000980", keys{"precision": "s", "points": two["points"], "max_age": 15 * time.Second},
			"1.0 | BadSensorFailure: its timestamp, 2023-11-14T22:29:40Z, is older than max_age | at 1700000990000000000"},
	} {
		d := newDevice(t, c.settings)
		got := outcome(d, func(r *sdk.Reading) error { return d.fill(r, []byte(c.printed), time.Unix(1700001000, 0)) })
		if !matches(got, c.want) {
			t.Errorf("%q gives\n%s, want\n%s", c.printed, got, c.want)
		}
	}
}

func FuzzEachPointGetsAValueOfItsTypeOrAProblem(f *testing.F) {
	for _, seed := range []string{"m,t=1 v=1,s=\"a\\\" 5\n", "m\\", "m v=\"\\", "#"} {
		f.Add([]byte(seed))
	}
	d := newDevice(f, nil)
	f.Fuzz(func(t *testing.T, printed []byte) {
		r := &sdk.Reading{Values: make([]sdk.Value, 1)}
		err := d.fill(r, printed, time.Time{})
		if err == nil && (r.Values[0].Type() == sdk.Float) == (len(r.Problems) == 1) {
			t.Errorf("the reading is %+v", r)
		}
	})
}

func TestSettings(t *testing.T) {
	for want, k := range map[string]keys{
		"not closed": {"command": "probe 'a"}, "no program": {"command": " "},
		"hold =": {"environment": keys{"A=B": "c"}}, "negative": {"max_age": -1},
	} {
		if _, _, err := describe(k); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the error is %v, want %q", err, want)
		}
	}
	_, piped, _ := describe(keys{"command": "probe --password hunter2 | grep x"})
	if shown := fmt.Sprint(piped); !strings.Contains(shown, "no shell is run") || strings.Contains(shown, "hunter2") {
		t.Errorf("the device is %s", shown)
	}
	link := func(k keys) string { return newDevice(t, k).link() }
	if link(nil) != link(keys{"measurement": "m"}) || link(nil) == link(keys{"args": []string{"2"}}) ||
		link(keys{"link": "bus"}) != "bus" {
		t.Error("only the same command, or the same link, shares a link")
	}
}
