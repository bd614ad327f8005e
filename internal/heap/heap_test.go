package heap

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
)

func TestTheCollectorFollowsTheHeapUpAndDown(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
	reaches := func(percent uint64) func() bool {
		return func() bool {
			runtime.GC()
			now := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(now)
			return now[0].Value.Uint64() == percent
		}
	}
	held := make([]byte, 128<<20)
	testserver.Eventually(t, "less room for a large heap", reaches(minPercent))
	runtime.KeepAlive(held)
	testserver.Eventually(t, "the usual room for a small one", reaches(100))
	Hurry()
	testserver.Eventually(t, "more room in a hurry", reaches(400))
	Pace()
	testserver.Eventually(t, "the usual room again", reaches(100))
}
