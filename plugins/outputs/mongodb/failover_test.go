package mongodb

import (
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestAChangeOfPrimaryLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	set := testserver.MongoReplicaSet(t, "--setParameter", "enableTestCommands=1")
	r := open(t, set.Members[2], keys{"uri": set.URI + "&serverSelectionTimeoutMS=60000&heartbeatFrequencyMS=500"})

	// The nth batch has a slot with a gap, the revision that fills the gap before it, and a block.
	run := newRun(1)
	batch := func(n int) []sdk.Record {
		return []sdk.Record{
			outputtest.Revised(n-1, 2, int64(n), 1),
			outputtest.Revised(n, 1, int64(n+1), 0),
			block(run, int64(n)*10, 10),
		}
	}
	sent := 0
	deliver := func() { // as the agent does: the same batch until it is stored, and then never again
		testserver.Eventually(t, "the write", func() bool {
			refused, err := r.Try(batch(sent + 1)...)
			return err == nil && len(refused) == 0
		})
		sent++
	}
	first := set.Members[0].Client().Database(r.Database)
	must(t, first.RunCommand(t.Context(), bson.M{"profile": 2}).Err())
	deliver()
	durableInsert := bson.M{"op": "insert", "command.writeConcern.j": true, "command.writeConcern.w": "majority"}
	must(t, first.Collection("system.profile").FindOne(t.Context(), durableInsert).Err())

	// A planned change, in the midst of writes.
	var election sync.WaitGroup
	defer election.Wait()
	elected := make(chan struct{})
	election.Go(func() {
		defer close(elected)
		set.Elect(1)
	})
	waiting := true
	for waiting {
		select {
		case <-elected:
			waiting = false
		case <-time.After(20 * time.Millisecond): // The candidate can catch up meanwhile.
		}
		deliver()
	}

	// A primary that is cut off takes writes, and dies with the only copy.
	replicate := func(failPoint string) {
		for _, i := range []int{0, 2} {
			must(t, set.Members[i].Admin("configureFailPoint", "stopReplProducer", bson.E{Key: "mode", Value: failPoint}))
		}
	}
	replicate("alwaysOn")
	r.Timeout = 500 * time.Millisecond
	isolated := set.Members[1].Client().Database(r.Database)
	singleBlock := block(run, int64(sent+1)*10, 10) // one request, so that no other can be what waits
	testserver.Eventually(t, "the primary to take the block", func() bool {
		r.Waits("writing to", singleBlock)
		n, err := isolated.Collection(blocks).CountDocuments(t.Context(), bson.M{"first_sample": singleBlock.First})
		return err == nil && n == 1
	})
	r.Waits("writing to", singleBlock) // A taken _id does not make it count as stored.
	r.Waits("writing to", batch(sent+1)...)
	set.Members[1].Stop()
	replicate("off")
	set.Elect(2)
	r.expectCount(blocks, bson.M{"first_sample": singleBlock.First}, 0)

	r.Timeout = time.Minute
	deliver()
	deliver()
	r.expectCount(readings, bson.M{}, int64(sent+1))
	r.expectCount(anomalies, bson.M{}, int64(sent))
	r.expectCount(blocks, bson.M{}, int64(sent))
	for n := range sent {
		r.expectCount(readings, bson.M{
			"slot":     outputtest.Slot(n),
			"revision": 2,
			"quality":  "Good",
			"values.a": n + 1,
			"values.b": 1,
		}, 1)
	}
}
