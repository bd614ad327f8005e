package mongodb

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

func TestAReplayInALaterGenerationRewritesNothing(t *testing.T) {
	suspect := outputtest.Poll(0, sdk.FloatValue(1.5), sdk.UintValue(1<<63), sdk.StringValue("on"), sdk.IntValue(120))
	suspect.SetProblem(3, sdk.UncertainEngineeringUnitsExceeded, "above 85")
	suspect.CollectedAt = outputtest.Slot(1)
	for _, r := range []*sdk.Reading{outputtest.Revised(0, 2, 1, 2), outputtest.Revised(0, 1, 0, 0), suspect} {
		first := newReading(r)
		first.Lineage = lineage{StoreID: "ours", Generation: 1}
		body, err := marshal(first)
		must(t, err)
		var stored reading
		must(t, bson.Unmarshal(body, &stored))

		replayed := newReading(r)
		replayed.Lineage = lineage{StoreID: "ours", Generation: 2}
		if stored.merge(*replayed) {
			t.Errorf("a replay rewrites %s", asJSON(t, first))
		}
	}
}
