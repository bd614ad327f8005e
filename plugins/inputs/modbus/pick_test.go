package modbus

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestOnlyThePickedPointsAreRead(t *testing.T) {
	var asked []string
	script := func(c *call) {
		asked = append(asked, fmt.Sprint(c.start, "+", c.count))
		answerCorrectly(c)
	}
	withMock(t, script, func(t *testing.T, m *mock) {
		whole := m.device(t, uint16Points(0, 1, 2, 3, 100))
		picking := m.device(t, uint16Points(0, 1, 2, 3, 100))
		plan, _ := picking.Pick([]int{1, 2})
		if !slices.Equal(plan, []string{"read holding:1..2 (function 03) for p1, p2"}) {
			t.Errorf("the plan is %q", plan)
		}
		r, err := pollOnce(picking, time.Second)
		if got := fmt.Sprint(r.Values); err != nil || got != "[ 1 2  ]" {
			t.Errorf("the values are %s (%v)", got, err)
		}
		expectPolls(t, whole, time.Second, "0 1 2 3 100")
		if !slices.Equal(asked, []string{"1+2", "0+4", "100+1"}) {
			t.Errorf("the device was asked for %q", asked)
		}
	})
}
