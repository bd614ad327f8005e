package sdk

import (
	"context"
	"fmt"
	"testing"

	"github.com/rollcall-agent/rollcall/internal/wire"
)

type linkedInput struct{ Address string }

func (in *linkedInput) Describe() (Device, error)         { return Device{Link: in.Address}, nil }
func (*linkedInput) Read(context.Context, *Reading) error { return nil }

func TestALinkIsForgottenWithItsLastDevice(t *testing.T) {
	s := newInputServer[linkedInput](applyOptions(nil))
	config := &wire.InputConfig{Settings: []byte("{}")}
	for id, address := range []string{"a", "a", "b", ""} {
		config.Devices = append(config.Devices, &wire.InputConfig_Device{
			Id:       uint32(id),
			Settings: fmt.Appendf(nil, `{"address":%q}`, address),
		})
	}
	if _, err := s.Configure(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	s.remove(0)
	if s.links["a"] != s.device(1).link {
		t.Error("a link that still has a device is gone")
	}
	for id := range uint32(4) {
		s.remove(id)
	}
	if len(s.links) > 0 {
		t.Errorf("%d links are left", len(s.links))
	}
}
