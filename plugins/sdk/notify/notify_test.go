package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// sender sends through a new outbox each time, as after a crash.
type sender struct {
	t           *testing.T
	dir         string
	settings    Outbox
	digestBytes int
	errs        map[string]error // by device
	sent        []Message
}

func (s *sender) open() *Outbox {
	o := s.settings
	if err := o.Validate(); err != nil {
		s.t.Fatal(err)
	}
	if err := o.Open(sdk.OutputEnv{StateDir: s.dir}); err != nil {
		s.t.Fatal(err)
	}
	return &o
}

// write sends a batch, and compares the messages (as lists of devices), the refusals, the error and the mark with the
// expected ones.
func (s *sender) write(records []sdk.Record, mark, want string) {
	s.t.Helper()
	b := &sdk.Batch{Records: records, Mark: mark}
	got := [][]string{}
	err := s.open().Write(s.t.Context(), b, s.digestBytes, func(_ context.Context, m Message) error {
		var devices []string
		for _, n := range m {
			devices = append(devices, n.Device)
			if s.errs[n.Device] != nil {
				return s.errs[n.Device]
			}
		}
		got = append(got, devices)
		s.sent = append(s.sent, m)
		return nil
	})
	if all := fmt.Sprintf("%v %v %v %q", got, b.Refused(), err, s.open().LastMark()); all != want {
		s.t.Fatalf("got  %s\nwant %s", all, want)
	}
}

func TestNothingIsSentTwiceUnlessItIsReplayed(t *testing.T) {
	s := &sender{t: t, dir: t.TempDir(), errs: map[string]error{"d2": errors.New("down")}}
	all := alerttest.Alerts(6)
	s.write(all[:3], "m1", `[[d0] [d1]] map[] down ""`)
	file, err := os.OpenFile(filepath.Join(s.dir, "sent.jsonl"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.WriteString("\n{\"sent\":[\"pla"); err != nil { // a torn line
		t.Fatal(err)
	}
	if err := file.Close(); err != nil {
		t.Fatal(err)
	}
	s.write(all[5:], "m0", `[[d5]] map[] <nil> "m0"`) // a replay in between
	s.errs = map[string]error{"d3": errors.New("down")}
	s.write(all[:4], "m2", `[[d2]] map[] down "m0"`)
	s.errs = nil
	s.write(all[:4], "m2", `[[d3]] map[] <nil> "m2"`)
	s.write(all[:2], "m2", `[[d0] [d1]] map[] <nil> "m2"`)
}

func TestARefusalHoldsNothingUp(t *testing.T) {
	s := &sender{t: t, dir: t.TempDir(), errs: map[string]error{"d1": Refusal("never")}}
	all := alerttest.Alerts(4)
	s.write(all[:3], "m1", `[[d0] [d2]] map[1:never] <nil> "m1"`)
	s.write(all[3:], "m2", `[[d3]] map[] <nil> "m2"`)
	s.write(all[:1], "m2", `[[d0]] map[] <nil> "m2"`)
}

func TestManyAtOnceGoInDigests(t *testing.T) {
	s := &sender{t: t, dir: t.TempDir(), digestBytes: 450}
	all := alerttest.Alerts(8)
	s.write(all[:5], "m", `[[d0] [d1] [d2] [d3] [d4]] map[] <nil> "m"`)
	s.errs = map[string]error{"d4": Refusal("never")}
	s.write(all, "n", `[[d0 d1 d2] [d3] [d5] [d6 d7]] map[4:never] <nil> "n"`)
	if text := s.sent[5].Text(); !strings.HasPrefix(text, "[Rollcall plant] CRITICAL alerts: 3 fired, 0 resolved\n") ||
		!strings.HasSuffix(text, "  CRITICAL: number 2.") {
		t.Error(text)
	}
}

func TestAJournalThatCannotBeWrittenHoldsNoMessageBack(t *testing.T) {
	s := &sender{t: t, dir: filepath.Join(t.TempDir(), "gone")}
	s.write(alerttest.Alerts(2), "m", `[[d0] [d1]] map[] <nil> ""`)
}

func TestWordingAndSeverity(t *testing.T) {
	s := &sender{t: t, dir: t.TempDir(), settings: Outbox{MinSeverity: "critical", Timezone: "Asia/Shanghai"}}
	mild := alerttest.Alert(1, "firing", "mild")
	flaw := alerttest.Alert(2, "", "")
	mild.Fields["severity"] = sdk.StringValue("warning")
	flaw.Type = "flaw"
	flaw.Fields = map[string]sdk.Value{"peak": sdk.IntValue(7), "note": sdk.StringValue(strings.Repeat("é", 1000))}
	s.write([]sdk.Record{
		alerttest.Alert(0, "resolved", "back\nAlert: x\u202e"),
		mild,
		flaw,
	}, "m", `[[d0] [d2]] map[] <nil> "m"`)
	want := []string{"[Rollcall plant] RESOLVED: back Alert: x ", "Alert: device_down", "Since: 2026-01-05 16:00:00 +08:00", "Until: 2026-01-05 16:01:30 +08:00 (1m30s)", "room: A"}
	if got := strings.Split(s.sent[0].Text(), "\n"); !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
	if text := s.sent[1].Text(); !strings.HasPrefix(text, "[Rollcall plant] flaw env d2\nTime: ") ||
		!strings.HasSuffix(text, "é...\npeak: 7") {
		t.Error(text)
	}
}

func TestAnAlertThatAnotherTakesOverIsNoAllClear(t *testing.T) {
	m := Sample()
	m[0].Fields["state"] = sdk.StringValue("resolved")
	resolved := m[0].Title()
	m[0].Fields["superseded_by"] = sdk.StringValue("hoist/2")
	if superseded := m[0].Title(); resolved != "RESOLVED: a summary" || superseded != "SUPERSEDED: a summary" {
		t.Errorf("%q and %q", resolved, superseded)
	}
}
