package pipeline

import (
	"maps"
	"testing"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

func TestAMaskedLinkIsNamedAfterItsFirstDevice(t *testing.T) {
	device := func(name, link string) *Device {
		return &Device{Device: poll.Device{Link: link, Source: &sdk.Source{Input: "env", Device: name}}}
	}
	p := &Pipeline{Config: &config.Config{}, Devices: []*Device{device("d1", "gateway"), device("d0", "gateway"), device("d2", "open")}}
	p.nameLinks(func(_, link string) string {
		if link == "gateway" {
			return "(secret)"
		}
		return link
	})

	if p.LinkName("gateway") != "(secret)#env/d0" || p.LinkName("open") != "open" {
		t.Errorf("the names are %q and %q", p.LinkName("gateway"), p.LinkName("open"))
	}
	if got := p.LinksByName(); !maps.Equal(got, map[string]string{"(secret)#env/d0": "gateway"}) {
		t.Errorf("the links by name are %v", got)
	}
}
