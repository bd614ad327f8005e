package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
)

const callProbe = "probe"

// probeRequest lends a member some links, to poll one device on each.
type probeRequest struct {
	// Inputs is the digest of the holder's inputs. With other inputs, an answer would prove nothing.
	Inputs  string         `json:"inputs"`
	Devices []probedDevice `json:"devices"`
	// A poll must start within StartWithin. StartBy is that time by the holder's clock, for a request that arrives late.
	StartWithin time.Duration `json:"start_within"`
	StartBy     time.Time     `json:"start_by"`
	Timeout     time.Duration `json:"timeout"`
}

type probedDevice struct {
	Link   string `json:"link"`
	Device uint32 `json:"device"`
}

// visits is the other members' links that this one has open for a probe.
type visits struct {
	mu sync.Mutex
	// ends has, by link, a channel that is closed when the link is.
	ends map[string]chan struct{}
}

// begin reports false if the link is being visited already.
func (v *visits) begin(link string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ends[link] != nil {
		return false
	}
	if v.ends == nil {
		v.ends = map[string]chan struct{}{}
	}
	v.ends[link] = make(chan struct{})
	return true
}

func (v *visits) end(link string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.ends[link])
	delete(v.ends, link)
}

// waitFor waits until the links that match are closed. The caller holds localLinks.changing, so no visit begins.
func (v *visits) waitFor(match func(link string) bool) {
	v.mu.Lock()
	ends := maps.Clone(v.ends)
	v.mu.Unlock()
	for link, end := range ends {
		if match(link) {
			<-end
		}
	}
}

// waitForTaken waits until the links that are about to be taken are closed.
func (v *visits) waitForTaken(handovers []handover) {
	taken := make(map[string]bool, len(handovers))
	for _, h := range handovers {
		taken[h.link] = true
	}
	v.waitFor(func(link string) bool { return taken[link] })
}

// answerProbe polls devices on links that their holder has lent, and closes the links again. It returns the outcomes by link.
func (p *prober) answerProbe(ctx context.Context, request probeRequest) (map[string]poll.Outcome, error) {
	if len(request.Devices) > maxProbes {
		return nil, fmt.Errorf("a call may probe at most %d links", maxProbes)
	}
	startBy := time.Now().Add(min(request.StartWithin, maxProbeStart, request.StartBy.Sub(p.member.now())+probeClockSlack))
	if !p.mayTakeLinks() || request.Timeout <= 0 {
		return nil, nil
	}

	tried, opened := p.beginVisits(request)
	defer func() {
		disconnect(opened)
		for _, d := range tried {
			p.local.visits.end(ownership.LinkOf(d))
		}
	}()
	byID, err := p.local.poller.Try(ctx, poll.Trials{Devices: tried, StartWithin: time.Until(startBy), Visiting: true})
	outcomes := map[string]poll.Outcome{}
	for _, d := range tried {
		link := ownership.LinkOf(d)
		outcomes[link] = byID[d.ID]
		if byID[d.ID] == poll.Answered {
			p.member.reach.unreachable.remove(link)
		}
	}
	return outcomes, err
}

// beginVisits returns those of the requested devices that this member may poll now, and all the devices on their links.
func (p *prober) beginVisits(request probeRequest) (tried []poll.Device, opened []*ownership.Device) {
	l := p.local
	l.changing.Lock()
	defer l.changing.Unlock()
	t := l.topology()
	for _, requested := range request.Devices {
		contents := t.links[requested.Link]
		if t.inputs != request.Inputs || contents == nil || t.pins[requested.Link] != "" || l.polls(requested.Link) {
			continue
		}
		i := slices.Index(contents.devices, requested.Device)
		if i < 0 || !l.visits.begin(requested.Link) {
			continue
		}
		d := contents.settings[i].Device
		d.Timeout = min(request.Timeout, fullTimeout(contents.settings[i]))
		tried = append(tried, d)
		opened = append(opened, contents.settings...)
	}
	return tried, opened
}

// mayTakeLinks reports whether an answer that this member gets could bring it the link.
func (p *prober) mayTakeLinks() bool {
	m := p.member
	if !m.pulses.hasEtcd() {
		return false
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.view.followsProofs() && !m.view.cards[m.name()].Leaving
}
