package modbus

import (
	"testing"
	"time"
)

func TestOnlyATransactionIDMatchesAnswers(t *testing.T) {
	for settings, want := range map[string]bool{
		`"address":"gateway.test"`:                              true,
		`"address":"gateway.test","framing":"rtu"`:              false,
		`"address":"gateway.test","check_transaction_id":false`: false,
		`"address":"/dev/ttyRollcallTest"`:                      false,
	} {
		_, described, err := describeDevice(t, newPlugin(nil), settings+","+uint16Points(1))
		if err != nil || described.MatchesAnswers != want {
			t.Errorf("%s: MatchesAnswers is %v (%v)", settings, described.MatchesAnswers, err)
		}
	}
}

// A member that is frozen keeps its connection, to which the gateway sends the answers that its successor asks for.
func TestAnswersThatCameDuringAPauseAreNotTakenForOwn(t *testing.T) {
	for _, slots := range []int{1, 2, 300} {
		withSharedBus(t, 30*time.Millisecond, func(t *testing.T, b *sharedBus) {
			frozen := b.master(t, []int{1}, 1, 5)
			successor := b.master(t, []int{1}, 50, 55)
			frozen.run(0, 3)
			successor.run(5*time.Second, slots)
			frozen.run(5*time.Second, 15)
			if len(frozen.wrong) > 0 || !frozen.lastGood {
				t.Errorf("after %d slots of another master: %+v", slots, frozen)
			}
		})
	}
}
