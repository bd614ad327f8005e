package check

import (
	"context"
	"errors"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// unreliable is a processor that can be down.
type unreliable struct {
	Checker
	down bool
}

func (u *unreliable) Check(ctx context.Context, request host.CheckRequest) ([]host.Verdict, error) {
	if u.down {
		return nil, errors.New("it is down")
	}
	return u.Checker.Check(ctx, request)
}

// The values went on while a processor was down, so that time must not widen the rate check's allowance.
func TestASpikeIsFlaggedJustAfterAProcessorWasDown(t *testing.T) {
	for _, failing := range []string{"range", "rate"} {
		passAll := checkFunc(func(context.Context, host.CheckRequest) ([]host.Verdict, error) { return nil, nil })
		processors := map[string]*unreliable{
			"range": {Checker: passAll},
			"rate":  {Checker: &rateCheck{last: map[*sdk.Source]host.SlotValue{}}},
		}
		chain := &Chain{}
		for _, name := range []string{"range", "rate"} {
			chain.steps.current = append(chain.steps.current, newStep(name, processors[name], 0))
		}

		for second := range 13 {
			value := 20.0
			want := sdk.Good
			down := second >= 1 && second < 10
			switch {
			case down:
				want = sdk.Uncertain
			case second == 10:
				value = 29
				want = sdk.UncertainSensorNotAccurate
			}
			processors[failing].down = down
			r := level(gauge, second, value)
			chain.Check([]sdk.Record{r}, true)
			if r.Quality() != want {
				t.Errorf("with %s down, the %v of second %d is %v, want %v", failing, value, second, r.Quality(), want)
			}
		}
	}
}
