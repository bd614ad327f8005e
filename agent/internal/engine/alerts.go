package engine

import (
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/alert"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/host"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// watch has the alerts follow a pipeline.
func (s *service) watch(p *Pipeline) {
	devices := make([]poll.Device, len(p.Devices))
	for i, d := range p.Devices {
		devices[i] = d.Device
		devices[i].Link = p.LinkName(d.Link)
	}
	var streams []string
	for _, in := range p.Streams {
		streams = append(streams, in.Name)
	}
	s.alerts.Configure(p.Config.Alerting, devices, streams)
}

// appendLive stores polled records. Values for past slots go another way, and so raise no alert.
func (s *service) appendLive(records []sdk.Record) error {
	err := s.store.Append(records)
	s.alerts.Observe(records)
	return err
}

func (s *service) partsHealth() (outputs []alert.Output, _ []host.Status) {
	for name, d := range s.current().deliveries {
		// In this order, a failure that comes between the two is not taken for proof.
		proven := d.Proven()
		outputs = append(outputs, alert.Output{Name: name, Proven: proven, Failure: d.Failure()})
	}
	return outputs, s.host.Status()
}
