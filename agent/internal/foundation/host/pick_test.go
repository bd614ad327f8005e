//go:build unix

package host

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall-agent/rollcall/internal/testing/testserver"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// pickingInput reads its second point as what it was told to pick.
type pickingInput struct {
	testInput
	picked []int
}

func (in *pickingInput) Pick(points []int) ([]string, time.Duration) {
	in.picked = points
	return []string{"read less"}, time.Second
}

func (in *pickingInput) Read(ctx context.Context, r *sdk.Reading) error {
	err := in.testInput.Read(ctx, r)
	r.SetString(1, fmt.Sprint("picked ", in.picked))
	return err
}

func pollOnce(in *Input, answers <-chan *Answers, device int) string {
	if err := in.Poll([]PollRequest{{Device: device, Timeout: time.Minute}}); err != nil {
		return err.Error()
	}
	r := (<-answers).At(0).Reading
	return describeReading(r)
}

func TestTheAgentPicksForAPluginThatCannot(t *testing.T) {
	h := newHost(t)
	answers := make(chan *Answers, 8)
	in, err := h.Input("test", answers)
	must(t, err)
	halfway := []byte(`{"does":"fail halfway"}`)
	_, err = in.Configure([]byte(`{"weight":2.5}`), 0, []DeviceSettings{{JSON: halfway}, {JSON: halfway}, {JSON: []byte(`{"does":"panic"}`)}})
	must(t, err)
	plans, err := in.Pick(map[int][]int{0: {0}, 1: {1}, 2: {1}})
	if err != nil || len(plans) > 0 {
		t.Errorf("the plans are %v (%v)", plans, err)
	}
	for device, want := range []string{
		"values: 2.5",
		"values: none; point 0 BadDeviceFailure: jammed",
		"values: none; all points BadResourceUnavailable: the plugin panicked: oops",
	} {
		if got := pollOnce(in, answers, device); got != want {
			t.Errorf("device %d: got %s, want %s", device, got, want)
		}
	}

	// This one does not know the call.
	in, err = h.Input("raw", answers)
	must(t, err)
	_, err = in.Configure([]byte(`{}`), 0, []DeviceSettings{{JSON: []byte(`{}`)}})
	must(t, err)
	_, err = in.Pick(map[int][]int{0: {0}})
	must(t, err)
}

func TestAPluginIsToldThePickAgainAfterARestart(t *testing.T) {
	answers := make(chan *Answers, 8)
	in, err := newHost(t).Input("picking", answers)
	must(t, err)
	_, err = in.Configure([]byte(`{}`), 0, []DeviceSettings{{JSON: []byte(`{}`)}, {JSON: []byte(`{"does":"exit"}`)}})
	must(t, err)
	plans, err := in.Pick(map[int][]int{0: {1}})
	must(t, err)
	const want = `values: "picked [1]"`
	if got := pollOnce(in, answers, 0); got != want || fmt.Sprint(plans) != "map[0:{[read less] 1s}]" {
		t.Errorf("got %s, with the plans %v", got, plans)
	}
	pollOnce(in, answers, 1)
	testserver.Eventually(t, "the picked point from a new process", func() bool {
		return in.Restored(0) && pollOnce(in, answers, 0) == want
	})
}
