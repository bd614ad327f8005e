package mongodb

import (
	"math/rand/v2"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
	"github.com/rollcall-agent/rollcall/plugins/sdk/outputtest"
)

// mergeStored passes the stored reading through BSON, as the database does.
func mergeStored(t *testing.T, stored *reading, r *sdk.Reading) (*reading, bool) {
	body, err := marshal(stored)
	must(t, err)
	next := new(reading)
	must(t, bson.Unmarshal(body, next))
	return next, next.merge(*newReading(r))
}

func TestMerging(t *testing.T) {
	const head = `{"_id":"s/env/d/2026-01-05T08:00:00Z","site":"s","input":"env","device":"d","slot":{"$date":"2026-01-05T08:00:00Z"},`
	for name, c := range map[string]struct {
		stored, next *sdk.Reading
		want         string
	}{
		"a higher revision replaces": {outputtest.Revised(0, 1, 1, 0), outputtest.Revised(0, 2, 2, 3),
			`"revision":2,"quality":"Good","flags":[],"tags":{},"values":{"a":2,"b":3}}`},
		"a lower one does not": {outputtest.Revised(0, 2, 2, 3), outputtest.Revised(0, 1, 1, 0),
			`"revision":2,"quality":"Good","flags":[],"tags":{},"values":{"a":2,"b":3}}`},
		"an answer replaces another agent's failure": {outputtest.Revised(0, 1, 0, 0), outputtest.Revised(0, 1, 1, 2),
			`"revision":1,"quality":"Good","flags":[],"tags":{},"values":{"a":1,"b":2}}`},
		"between equals, gaps are filled and the rest stays": {outputtest.Revised(0, 1, 1, 0), outputtest.Revised(0, 1, 2, 3),
			`"revision":1,"quality":"Good","flags":[],"tags":{},"values":{"a":1,"b":3},"carried":{"b":1}}`},
		"a later failure keeps what was Good": {outputtest.Revised(0, 1, 1, 0), outputtest.Revised(0, 2, 0, 0),
			`"revision":2,"quality":"BadTimeout","flags":[],"tags":{},"values":{"a":1},` +
				`"problems":{"b":{"quality":"BadTimeout","reason":"no answer"}},"carried":{"a":1}}`},
		"two failures": {outputtest.Revised(0, 1, 0, 0), outputtest.Revised(0, 2, 0, 0),
			`"revision":2,"quality":"BadTimeout","reason":"no answer","flags":[],"tags":{},"values":{}}`},
	} {
		if merged, _ := mergeStored(t, newReading(c.stored), c.next); asJSON(t, merged) != head+c.want {
			t.Errorf("%s: got %s", name, asJSON(t, merged))
		}
	}
}

// A value is the revision that brings it, so each point must end at its highest.
func TestAnyOrderKeepsTheLatestGoodValuesAndReplayChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var sent []*sdk.Reading
		var want [3]int64
		top := 0
		for range 1 + random.IntN(5) {
			revision := 1 + random.IntN(4)
			var numbers [3]int64
			for i := range numbers {
				numbers[i] = int64(revision * random.IntN(2))
				want[i] = max(want[i], numbers[i])
			}
			sent = append(sent, outputtest.Revised(0, revision, numbers[:]...))
			top = max(top, revision)
		}
		stored := newReading(sent[0])
		for _, r := range sent[1:] {
			stored, _ = mergeStored(t, stored, r)
		}
		var got [3]int64
		for _, v := range stored.Values {
			got[v.Key[0]-'a'] = v.Value.(int64)
		}
		accounted := len(stored.Values)+len(stored.Problems) == len(want) || (len(stored.Values) == 0 && stored.Reason != "")
		qualityFits := (stored.Quality == "Good") == (len(stored.Values) == len(want))
		if got != want || stored.Revision != top || !accounted || !qualityFits {
			t.Fatalf("got %s, want %v at revision %d", asJSON(t, stored), want, top)
		}
		for _, r := range sent {
			if next, changed := mergeStored(t, stored, r); changed {
				t.Fatalf("replay makes %s into %s", asJSON(t, stored), asJSON(t, next))
			}
		}
	}
}

func TestAnUnknownQualityIsNotGood(t *testing.T) {
	if got := worstQuality(with(nil, "a", problemFields("BadNewThing", "", sdk.Value{}))); got != "Bad" {
		t.Errorf("got %s", got)
	}
}
