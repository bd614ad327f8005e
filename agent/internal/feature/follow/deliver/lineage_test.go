package deliver

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// lineageOutput notes the lineage with which each value last came.
type lineageOutput struct {
	output
	lineage sdk.Lineage
	seen    map[int64]sdk.Lineage
}

func (o *lineageOutput) SetLineage(lineage sdk.Lineage) { o.lineage = lineage }

func (o *lineageOutput) Write(ctx context.Context, sent *frame.Batch, mark string) (map[int]string, error) {
	records := sent.Records()
	for _, record := range records {
		o.seen[record.(*sdk.Reading).Values[0].Int()] = o.lineage
	}
	return o.output.Write(ctx, sent, mark)
}

func TestOnlyAReplayGivesOldReadingsTheLatestGeneration(t *testing.T) {
	dir := t.TempDir()
	r := &rig{t: t, source: newSource()}
	o := &lineageOutput{output: output{refuses: 1}, seen: map[int64]sdk.Lineage{}}
	openAndAdd := func() *Delivery {
		r.store = openStore(t, dir)
		d := r.delivery("db", &o.output)
		d.output = o
		must(t, r.store.Begin(nil))
		r.add(2)
		return d
	}
	expect := func(when string, want map[int64]sdk.Lineage) {
		t.Helper()
		if !maps.Equal(o.seen, want) {
			t.Errorf("%s, the values came with %v, want %v", when, o.seen, want)
		}
		clear(o.seen)
	}

	openAndAdd()
	first := r.store.Lineage()
	must(t, r.store.Close())
	d := openAndAdd()
	defer r.store.Close()
	second := r.store.Lineage()
	if second.StoreID != first.StoreID || second.Generation <= first.Generation {
		t.Fatalf("%v follows %v", second, first)
	}

	r.start(d)()
	expect("from the backlog", map[int64]sdk.Lineage{1: first, 2: first, 3: second, 4: second})

	_, err := d.ReplayDeadLetters(t.Context(), nil)
	must(t, err)
	expect("as a dead letter", map[int64]sdk.Lineage{1: second})

	all := store.Query{From: time.Unix(0, 0), To: time.Unix(10, 0), Source: everySource}
	_, err = d.Replay(t.Context(), all, nil, func(time.Time) {}, nil)
	must(t, err)
	expect("in a replay", map[int64]sdk.Lineage{1: second, 2: second, 3: second, 4: second})
}
