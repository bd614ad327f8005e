package mongodb

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestAKilledServerKeepsWhatItTookAndIsUsedAgain(t *testing.T) {
	t.Parallel()
	s := testserver.Mongo(t)
	run := newRun(0.006)
	o, err := configure(keys{"uri": s.URI, "database": "plant"})
	must(t, err)
	r := &rig{output: o, t: t, view: s.Client().Database("plant")}
	write := func(records ...sdk.Record) (map[int]string, error) {
		b := &sdk.Batch{Records: records}
		err := o.Write(t.Context(), b)
		return b.Refused(), err
	}
	// With the default timeouts any attempt can fail on a loaded machine, and the agent tries again too.
	deliver := func(records ...sdk.Record) {
		testserver.Eventually(t, "the write", func() bool {
			refused, err := write(records...)
			return err == nil && len(refused) == 0
		})
	}

	s.Stop()
	text := fmt.Sprint(o.Open(t.Context(), sdk.OutputEnv{}))
	if !strings.Contains(text, "opening") || strings.Contains(text, s.URI) {
		t.Fatalf("the error is %s", text)
	}
	s.Start()
	testserver.Eventually(t, "the output to open", func() bool { return o.Open(t.Context(), sdk.OutputEnv{}) == nil })
	defer o.Close()
	deliver(block(run, 0, 100), outputtest.Revised(0, 1, 1))

	s.Stop()
	waiting := []sdk.Record{block(run, 100, 100), outputtest.Revised(1, 1, 1)}
	if refused, err := write(waiting...); err == nil || len(refused) > 0 {
		t.Fatalf("the error is %v, and refused are %v", err, refused)
	}
	s.Start()
	deliver(waiting...)
	r.expectCount(blocks, bson.M{}, 2)
	r.expectCount(readings, bson.M{}, 2)
}

func TestALoneServerMustHaveJournaledWhatItTakes(t *testing.T) {
	t.Parallel()
	s := testserver.Mongo(t, "--setParameter", "enableTestCommands=1")
	pause := func(mode string) {
		must(t, s.Admin("configureFailPoint", "pauseJournalFlusherBeforeFlush", bson.E{Key: "mode", Value: mode}))
	}
	for _, query := range []string{"", "&w=majority", "&w=1"} {
		r := open(t, s, keys{"uri": s.URI + "/?serverSelectionTimeoutMS=60000" + query})
		pause("alwaysOn")
		r.Timeout = 300 * time.Millisecond
		testserver.Eventually(t, "the server to take the reading", func() bool {
			r.Waits("writing to", outputtest.Revised(0, 1, 1))
			return len(r.all(readings)) == 1
		})
		r.Waits("writing to", outputtest.Revised(0, 1, 1)) // A taken _id does not make it count as stored.
		pause("off")
		r.Timeout = time.Minute
		r.Store(outputtest.Revised(0, 1, 1))
		r.expectCount(readings, bson.M{}, 1)
	}
	open(t, s, keys{"uri": s.URI + "/?serverSelectionTimeoutMS=60000&w=2"}).Waits("writing to", outputtest.Revised(0, 1, 1))
}
