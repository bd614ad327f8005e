package host

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAWatchdogExpiresAfterItsTimeoutUnlessResetOrStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		expired := make(chan time.Duration, 2)
		w := startWatchdog(6*time.Second, func() { expired <- time.Since(start) })
		time.Sleep(4 * time.Second)
		w.reset()
		if after := <-expired; after != 10*time.Second {
			t.Errorf("it expired after %v", after)
		}

		w = startWatchdog(6*time.Second, func() { t.Error("a stopped watchdog expired") })
		time.Sleep(5500 * time.Millisecond)
		w.stop()
		time.Sleep(time.Minute)
	})
}
