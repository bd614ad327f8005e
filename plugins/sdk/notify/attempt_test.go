package notify

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/alerttest"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func deferring(recipients ...string) SendFunc {
	return func(_ context.Context, _ Message, to []string) (Receipt, error) {
		receipt := Receipt{Deferred: map[string]error{}}
		for _, recipient := range to {
			if slices.Contains(recipients, recipient) {
				receipt.Deferred[recipient] = errors.New(recipient + " is full")
			}
		}
		return receipt, nil
	}
}

func TestARecipientThatStaysDeferredEndsInDeadLetters(t *testing.T) {
	for _, c := range []struct {
		alerts   int
		deferred []string
		wait     time.Duration
		givesUp  bool
	}{
		{2, []string{"b"}, maxDeferral - time.Second, false},
		{2, []string{"b"}, maxDeferral, true},
		{manyHeldEvents, []string{"b"}, maxDeferralOfMany - time.Second, false},
		{manyHeldEvents, []string{"b"}, maxDeferralOfMany, true},
		{manyHeldEvents, []string{"a", "b"}, 10 * maxDeferral, false}, // Nobody has them.
	} {
		synctest.Test(t, func(t *testing.T) {
			o := (&sender{t: t, dir: t.TempDir()}).open()
			b := &sdk.Batch{Records: alerttest.Alerts(c.alerts)}
			write := func() error { return o.WriteTo(t.Context(), b, 1<<20, []string{"a", "b"}, deferring(c.deferred...)) }
			if write() == nil {
				t.Fatalf("%+v did not wait", c)
			}
			time.Sleep(c.wait)
			err := write()
			refused := b.Refused()
			gaveUp := err == nil && len(refused) == c.alerts && strings.Contains(refused[0], "b is full")
			waits := err != nil && len(refused) == 0
			if gaveUp != c.givesUp || waits == c.givesUp {
				t.Errorf("%+v gives %v and %d refusals", c, err, len(refused))
			}
		})
	}
}

func TestEachRecipientGetsEachEventOnceAndInOrder(t *testing.T) {
	recipients := []string{"a", "b", "c"}
	alerts := alerttest.Alerts(30)
	var want []string
	for n := range alerts {
		want = append(want, fmt.Sprint("d", n))
	}
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		inboxes := map[string][]string{}
		send := func(_ context.Context, m Message, to []string) (Receipt, error) {
			if random.IntN(8) == 0 {
				return Receipt{}, errors.New("down")
			}
			receipt := Receipt{Deferred: map[string]error{}}
			for _, recipient := range to {
				if random.IntN(2) == 0 {
					receipt.Deferred[recipient] = errors.New("later")
					continue
				}
				for _, n := range m {
					inboxes[recipient] = append(inboxes[recipient], n.Device)
				}
			}
			return receipt, nil
		}
		// The batch grows as the agent's does, and each attempt follows a restart.
		s := &sender{t: t, dir: t.TempDir()}
		from := 0
		to := 0
		for from < len(alerts) {
			to = min(len(alerts), to+1+random.IntN(8))
			batch := &sdk.Batch{Records: alerts[from:to]}
			if err := s.open().WriteTo(t.Context(), batch, 500, recipients, send); err == nil {
				from = to
			}
		}
		for _, recipient := range recipients {
			if !slices.Equal(inboxes[recipient], want) {
				t.Errorf("seed %d: %s got %v", seed, recipient, inboxes[recipient])
			}
		}
	}
}
