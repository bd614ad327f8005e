package deliver

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestBatchesGrowForAnOutputThatAnswersOnceASecond(t *testing.T) {
	fixed := []int{100, 100, 100, 100, 100, 100}
	for name, c := range map[string]struct {
		grow bool
		took time.Duration
		want []int
	}{
		"once a second":     {true, time.Second, []int{100, 200, 400, 800, 1600, 1600}},
		"batch_size is set": {false, time.Second, fixed},
		"a quick output":    {true, time.Millisecond, fixed},
		"a slow link":       {true, 4 * time.Second, fixed},
	} {
		size := batchSize{configured: 100, grows: c.grow}
		var sizes []int
		for range c.want {
			sizes = append(sizes, size.limit())
			size.adjust(size.limit(), c.took, nil)
		}
		if !slices.Equal(sizes, c.want) {
			t.Errorf("%s: the batches have %v records, want %v", name, sizes, c.want)
		}
	}
}

func TestGrownBatchesAreSentAndShrinkAgain(t *testing.T) {
	r := newRig(t)
	o := &output{}
	d := r.delivery("db", o)
	d.size.grows = true
	d.size.adjust(100, time.Second, nil)
	r.add(200)
	r.start(d)()
	if !slices.Equal(o.batches, []int{200}) {
		t.Errorf("the batches have %v records, want one of 200", o.batches)
	}

	d.size.grown = 1600
	d.size.adjust(1600, 6*time.Second, nil)
	if got := d.size.limit(); got != 800 {
		t.Errorf("after a slow write the limit is %d, want 800", got)
	}
	d.size.adjust(800, time.Second, context.DeadlineExceeded)
	if got := d.size.limit(); got != 100 {
		t.Errorf("after a failure the limit is %d, want 100", got)
	}
}
