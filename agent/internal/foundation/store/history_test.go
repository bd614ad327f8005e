package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/aging"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/eventlog"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// alertEvents returns the two events of an alert that fires at a second, and resolves at the next.
func alertEvents(second int) []*sdk.Event {
	id := fmt.Sprintf("s/alert/%d/", second)
	fields := map[string]sdk.Value{"summary": sdk.StringValue(noiseText(400))}
	return []*sdk.Event{
		{Type: "alert", ID: id + "firing", Time: at(second), Fields: fields},
		{Type: "alert", ID: id + "resolved", Time: at(second + 1), Fields: fields},
	}
}

func addAlerts(r *rig, from, count int) {
	var events []*sdk.Event
	for i := range count {
		events = append(events, alertEvents(from+2*i)...)
	}
	must(r.t, r.Events.Record(nil, events))
}

func giveUpEvents(r *rig, before time.Time) {
	for until := before; !until.IsZero(); {
		var err error
		until, err = r.Events.History().Coarsen(r.t.Context(), aging.Days, before)
		must(r.t, err)
	}
	must(r.t, r.TendHistory(r.t.Context()))
}

// eventIDs returns the ids of all events, as an output would get them.
func eventIDs(r *rig) (ids []string) {
	reader := r.Reader()
	defer reader.Close()
	for from := (Position{}); ; {
		first, events, err := reader.Next(Events, from)
		must(r.t, err)
		if len(events) == 0 {
			return ids
		}
		for _, event := range events {
			ids = append(ids, event.(*sdk.Event).ID)
		}
		from = first.Add(len(events))
	}
}

func TestOnlyAlertsThatHaveResolvedAndBeenDeliveredAreGivenUp(t *testing.T) {
	r := newRig(t)
	r.start(0)
	output := r.output("chat", Events)
	ofRun := alertEvents(2)
	ofRun[0].Run = "1"
	ofRun[1].Run = "1"
	kept := append(slices.Clone(ofRun), alertEvents(4)[0], &sdk.Event{Type: EventLost, ID: "lost", Time: at(6)})
	must(t, r.Events.Record(nil, kept))
	addAlerts(r, 10, 200)
	output.catchUp()
	addAlerts(r, 1000, 1)
	addAlerts(r, 5000, 1)
	size := datadir.FileSize(r.path(eventlog.Schema.File)) + datadir.FileSize(r.path(eventlog.Schema.File+"-wal"))

	giveUpEvents(r, at(2000))
	want := []string{
		"s/alert/2/firing", "s/alert/2/resolved", "s/alert/4/firing", "lost",
		"s/alert/1000/firing", "s/alert/1000/resolved", "s/alert/5000/firing", "s/alert/5000/resolved",
	}
	if got := eventIDs(r); !slices.Equal(got, want) {
		t.Errorf("the events are %v", got)
	}
	output.catchUp()
	giveUpEvents(r, at(2000))
	if got := eventIDs(r); !slices.Equal(got, slices.Delete(want, 4, 6)[:6]) {
		t.Errorf("after delivery, the events are %v", got)
	}

	r.crash()
	r.start(6000)
	verdict, err := Verify(r.dir)
	must(t, err)
	reader := r.Reader()
	defer reader.Close()
	until, err := reader.Events.GivenUpUntil()
	must(t, err)
	if len(verdict.Damage) > 0 || len(reader.Losses()) > 0 || !until.Equal(at(1001).Add(1)) {
		t.Errorf("given up until %v, with the damage %v and the losses %v", until, verdict.Damage, reader.Losses())
	}
	if now := datadir.FileSize(r.path(eventlog.Schema.File)); now > size/2 {
		t.Errorf("the file went from %d to %d bytes", size, now)
	}
}

func TestAStartLeavesManyEventsUnreadAndFindsTheirDamageLater(t *testing.T) {
	r := newRig(t)
	r.start(0)
	must(t, r.Events.Record(nil, []*sdk.Event{alertEvents(0)[0], alertEvents(2)[0]}))
	addAlerts(r, 10, 1100)
	must(t, r.TendHistory(t.Context()))
	must(t, r.Events.Record(nil, []*sdk.Event{alertEvents(2)[1], alertEvents(9000)[0]}))
	must(t, r.Close())

	file, err := os.ReadFile(r.path(eventlog.Schema.File))
	must(t, err)
	file[bytes.Index(file, []byte("s/alert/500/firing"+"/alert"))+20]++
	must(t, os.WriteFile(r.path(eventlog.Schema.File), file, datadir.FileMode))
	r.start(10_000)
	reader := r.Reader()
	defer reader.Close()
	firing, err := reader.Events.Unresolved()
	must(t, err)
	if len(firing) != 2 || firing[0].ID != "s/alert/0/firing" || firing[1].ID != "s/alert/9000/firing" || len(reader.Losses()) > 0 {
		t.Fatalf("%v are firing, with the losses %v", firing, reader.Losses())
	}

	must(t, r.Events.FinishCheck(t.Context()))
	r.repairs.start()
	r.awaitRepairs()
	if !slices.ContainsFunc(reader.Losses(), func(loss Loss) bool { return loss.Records == 1 }) {
		t.Errorf("the losses are %v", reader.Losses())
	}
}

func TestHistoryOverItsSharePushesOutNoBacklog(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 4 << 20
	output := r.startWithOutputs(0, []*sdk.Source{a}, "db")["db"]
	must(t, os.WriteFile(r.path("summaries.db"), make([]byte, 5<<20), datadir.FileMode))
	const slots = 40
	for slot := range slots {
		r.now = at(slot)
		r.add(bulkyReading(a, slot))
	}
	if _, lost := output.countRecords(slots); lost > 0 || len(r.segments(Readings)) < 3 {
		t.Errorf("%d slots are lost, and the segments are %v", lost, r.segments(Readings))
	}
	output.catchUp()
	must(t, r.folder.Trimmer.TrimUnneeded())
	if kept := r.segments(Readings); len(kept) > 1 {
		t.Errorf("after delivery, the segments are %v", kept)
	}
}

func TestEveryFileInTheFolderCountsAgainstMaxDisk(t *testing.T) {
	r := newRig(t)
	a := textSource()
	r.options.Limits.MaxDisk = 2 << 20
	r.start(0, a)
	for _, folder := range []string{r.path(datadir.OutputsDir, "db"), r.path(datadir.CopiesDir, "ABCDEFGH", "readings")} {
		must(t, os.MkdirAll(folder, datadir.DirMode))
		must(t, os.WriteFile(filepath.Join(folder, "state"), make([]byte, 400<<10), datadir.FileMode))
	}
	for slot := range 60 {
		r.add(bulkyReading(a, slot))
		var size int64
		must(t, filepath.Walk(r.dir, func(_ string, info os.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				size += info.Size()
			}
			return nil
		}))
		if size > r.options.Limits.MaxDisk {
			t.Fatalf("at slot %d the folder takes %d bytes", slot, size)
		}
	}
}
