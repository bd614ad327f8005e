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
			size.adjust(recordsSize{records: size.limit()}, c.took, nil)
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
	d.size.adjust(recordsSize{records: 100}, time.Second, nil)
	r.add(200)
	r.start(d)()
	if !slices.Equal(o.batches, []int{200}) {
		t.Errorf("the batches have %v records, want one of 200", o.batches)
	}

	d.size.doublings = maxDoublings
	d.size.adjust(recordsSize{records: 1600}, 6*time.Second, nil)
	if got := d.size.limit(); got != 800 {
		t.Errorf("after a slow write the limit is %d, want 800", got)
	}
	d.size.adjust(recordsSize{records: 800}, time.Second, context.DeadlineExceeded)
	if got := d.size.limit(); got != 100 {
		t.Errorf("after a failure the limit is %d, want 100", got)
	}
}

func TestTheBytesOfABatchGrowForASlowOutputAndShrinkForAQuickOne(t *testing.T) {
	size := batchSize{configured: 5000}
	wide := recordsSize{records: 20, bytes: startReadingBytes, readingBytes: startReadingBytes}
	size.adjust(wide, time.Second, nil)
	if size.isReachedBy(wide) || size.limit() != 5000 {
		t.Errorf("after a slow write the size is %+v", size)
	}
	size.adjust(wide, time.Millisecond, nil)
	if !size.isReachedBy(wide) {
		t.Errorf("after a quick write the size is %+v", size)
	}
}
