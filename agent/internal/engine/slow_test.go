package engine_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/engine"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/agent/internal/service"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// slowStage is a processor, a disk or an output that takes a time which a test can change.
type slowStage struct {
	delay atomic.Int64
	// givesUp makes the processor fail at once, as the host does while a plugin is busy with an earlier check.
	givesUp bool
}

func (s *slowStage) wait() { time.Sleep(time.Duration(s.delay.Load())) }

func (s *slowStage) Check(_ context.Context, _ host.CheckRequest) ([]host.Verdict, error) {
	if s.givesUp && s.delay.Load() > 0 {
		return nil, host.ErrCheckLate
	}
	s.wait()
	return nil, nil
}

func (*slowStage) Forget(func(*sdk.Source) bool) {}

func (*slowStage) Open(context.Context, string) (string, map[string]string, error) {
	return "", nil, nil
}

func (s *slowStage) Write(context.Context, *frame.Batch, string) (map[int]string, error) {
	s.wait()
	return nil, nil
}

func (*slowStage) IsOpen() bool                 { return true }
func (*slowStage) Finish(context.Context) error { return nil }

// collectWithStatus is collect for an agent that is asked for its status, which lists the host's plugins.
func (w *world) collectWithStatus(body func(*testAgent)) {
	e := w.engine()
	e.Loader.Host = host.New(config.Plugins{}, quiet)
	defer e.Loader.Host.Close()
	w.collectWith(e, body)
}

// expectSlow asks for the status a few times, and wants these stages each time. It returns the last reason.
func (s *testAgent) expectSlow(t *testing.T, want ...string) (reason string) {
	t.Helper()
	for range 5 {
		time.Sleep(1100 * time.Millisecond)
		status, err := service.Status.Call(t.Context(), s.Service, struct{}{}, nil)
		must(t, err)
		var got []string
		for _, slow := range status.SlowStages {
			got = append(got, strings.TrimSpace(slow.Stage+" "+slow.Name))
			reason = slow.Reason
		}
		if !slices.Equal(got, want) || len(want) > 0 && status.Fine() {
			t.Errorf("the slow stages are %+v, want %q", status.SlowStages, want)
		}
	}
	return reason
}

// expectEverySlot fails unless each slot from the first to the last has exactly one record.
// It returns how many are in outages.
func expectEverySlot(w *world) (unpolled int) {
	interval := w.sources[0].Interval
	var slots []time.Time
	for _, record := range w.records() {
		switch r := record.(type) {
		case *sdk.Reading:
			slots = append(slots, r.Slot)
		case *sdk.Outage:
			for slot := r.From; slot.Before(r.To); slot = slot.Add(interval) {
				slots = append(slots, slot)
				unpolled++
			}
		}
	}
	slices.SortFunc(slots, time.Time.Compare)
	for i := 1; i < len(slots); i++ {
		if slots[i].Sub(slots[i-1]) != interval {
			w.t.Errorf("the slot after %v is %v", slots[i-1], slots[i])
		}
	}
	return unpolled
}

func TestStatusNamesTheStageThatHoldsUpTheQueueUntilItRecovers(t *testing.T) {
	for _, name := range []string{"processor check", "store"} {
		synctest.Test(t, func(t *testing.T) {
			stages := map[string]*slowStage{"processor check": {}, "store": {}}
			w := newWorld(t, t.TempDir(), 2*time.Second, 0)
			w.check = stages["processor check"]
			w.collectWithStatus(func(s *testAgent) {
				synctest.Wait()
				engine.DelayStore(s.agent, stages["store"].wait)
				s.expectSlow(t)

				stages[name].delay.Store(int64(40 * time.Second))
				time.Sleep(5 * time.Second)
				s.expectSlow(t, name)
				engine.FillQueue(s.agent)
				if reason := s.expectSlow(t, name); !strings.Contains(reason, "polling is held up") {
					t.Errorf("with a full queue the reason is %q", reason)
				}

				stages[name].delay.Store(0)
				time.Sleep(30 * time.Second)
				s.expectSlow(t)
			})
			if expectEverySlot(w) == 0 {
				t.Error("polling went on with a full queue")
			}
		})
	}
}

func TestAStallOfTheDiskThatTheQueueCanHoldCostsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &slowStage{}
		w := newWorld(t, t.TempDir(), 2*time.Second, 0)
		w.collectWithStatus(func(s *testAgent) {
			synctest.Wait()
			engine.DelayStore(s.agent, disk.wait)
			disk.delay.Store(int64(2 * time.Minute))
			time.Sleep(time.Minute)
			disk.delay.Store(0)
			time.Sleep(70 * time.Second)
		})
		if unpolled := expectEverySlot(w); unpolled > 0 {
			t.Errorf("%d slots were not polled", unpolled)
		}
	})
}

func TestStatusNamesAProcessorThatDoesNotAnswerInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		processor := &slowStage{givesUp: true}
		processor.delay.Store(1)
		w := newWorld(t, t.TempDir(), 2*time.Second, 0)
		w.check = processor
		w.collectWithStatus(func(s *testAgent) {
			time.Sleep(4 * time.Second)
			s.expectSlow(t, "processor check")
			processor.delay.Store(0)
			time.Sleep(12 * time.Second)
			s.expectSlow(t)
		})
		expectEverySlot(w)
	})
}

func TestStatusNamesAnOutputOnlyWhileItFallsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := &slowStage{}
		w := newWorld(t, t.TempDir(), 2*time.Second, 0)
		w.collectWithStatus(func(s *testAgent) {
			synctest.Wait()
			must(t, engine.StartOutput(s.agent, "plant", output))
			s.expectSlow(t)
			output.delay.Store(int64(30 * time.Second))
			time.Sleep(45 * time.Second)
			s.expectSlow(t, "output plant")
			output.delay.Store(0)
			time.Sleep(30 * time.Second)
			s.expectSlow(t)
		})
	})
}

func TestSummariesAreNamedOnlyWhileTheyFallBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, t.TempDir(), 5*time.Minute, 0)
		w.collectWithStatus(func(s *testAgent) {
			time.Sleep(time.Hour)
			s.expectSlow(t)
			engine.StopSummaries(s.agent)
			time.Sleep(time.Hour)
			s.expectSlow(t, "summaries")
			must(t, s.agent.Summaries.Update())
			s.expectSlow(t)
		})
	})
}
