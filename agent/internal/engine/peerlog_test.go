package engine_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/remote"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
)

func TestTheLogOfADeviceThatIsDownIsNotTriedForAnotherMember(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dir, time.Second, time.Second)
		w.collect(func(a *testAgent) {
			request := remote.LogRequest{
				Input:  "env",
				Device: "d0",
				Points: w.sources[0].Points,
				From:   time.Now().Add(-5 * time.Second),
				To:     time.Now(),
				Limit:  10,
			}
			for _, down := range []bool{true, false} {
				w.locked(func() { w.cut = down })
				time.Sleep(3 * time.Second)
				answer, err := service.PeerLog.Call(t.Context(), a.Service, request, nil)
				if err != nil || answer.Down != down || answer.Failure != "" || down != (len(answer.Records) == 0) {
					t.Errorf("down %v: %+v, %v", down, answer, err)
				}
			}
		})
	})
}
