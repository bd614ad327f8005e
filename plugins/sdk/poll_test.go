package sdk

import (
	"reflect"
	"sync"
	"testing"
	"time"
)

func TestAReadingIsEmptyWhetherOrNotItIsReused(t *testing.T) {
	for _, d := range []*device{{points: 2}, {points: 2, readings: &sync.Pool{}}} {
		used := d.newReading()
		used.SetString(0, "old")
		used.SetProblem(1, BadTimeout, "old")
		used.DeviceTime = time.Now()
		d.freeReading(used)

		next := d.newReading()
		if !reflect.DeepEqual(next, &Reading{Values: make([]Value, 2)}) {
			t.Errorf("the next reading is %+v", next)
		}
		if d.readings == nil && &next.Values[0] == &used.Values[0] {
			t.Error("an input that has not allowed it gets the same values again")
		}
	}
}
