package modbus

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// The gateway gives up on the second request with exception 0B, and passes the
// unit's late answer on under the id of the request that follows.
func TestAGatewaysLateAnswerLandsUnderNoOtherPoint(t *testing.T) {
	var late []byte
	withMock(t, func(c *call) {
		switch c.n {
		case 2:
			late = c.answer(0)[7:]
			c.send(c.exception(0x0B))
		case 3:
			c.send(c.framed(late...))
		default:
			answerCorrectly(c)
		}
	}, func(t *testing.T, m *mock) {
		d := m.device(t, uint16Points(1, 5, 9, 20, 21))
		got := strings.Fields(formatOutcome(pollOnce(d, time.Second)))
		if want := []string{"1", "BadNoCommunication", "BadCommunicationError", "20", "21"}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		expectPolls(t, d, time.Second, "1 5 9 20 21")
	})
}

func TestAUnitBehindAGatewayRecoversWhateverItMakesOfAFence(t *testing.T) {
	for name, c := range map[string]struct {
		fence func(*call)
		lost  int
	}{
		"answers it": {answerCorrectly, 1},
		"refuses it": {func(c *call) { c.send(c.exception(2)) }, 1},
		"ignores it": {func(c *call) { c.send(c.exception(0x0B)) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			withMock(t, func(asked *call) {
				switch {
				case asked.n == 1:
					asked.send(asked.exception(0x0B))
				case asked.count != 2:
					c.fence(asked)
				default:
					answerCorrectly(asked)
				}
			}, func(t *testing.T, m *mock) {
				d := m.device(t, uint16Points(1, 2))
				for _, want := range append(slices.Repeat([]string{"BadNoCommunication"}, c.lost), "1 2", "1 2") {
					expectPolls(t, d, time.Second, want)
					time.Sleep(2 * time.Second)
				}
			})
		})
	}
}
