package fleet

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
)

const (
	callTakesOffers = "takes-offers"

	// A member is offered sampleSize links at a time until it gets an answer from one, with pauses that double from
	// firstOfferDelay to maxOfferDelay. Each offer costs the holder a new connection.
	sampleSize      = 4
	firstOfferDelay = 2 * time.Second
	maxOfferDelay   = 2 * time.Minute
)

// offerQuestion asks a member whether it wants to try some of the holder's links.
type offerQuestion struct {
	Holder string `json:"holder"`
	// Dead lists links that no member reaches, which therefore say nothing about any member.
	Dead []string `json:"dead,omitempty"`
}

type offerAnswer struct {
	Ready bool `json:"ready"`
	// Unreachable has a sample of the holder's links that the member has given up.
	Unreachable []string `json:"unreachable,omitempty"`
}

// answerOffer says which of a holder's links this member would like to try again.
func (p *prober) answerOffer(_ context.Context, question offerQuestion) (offerAnswer, error) {
	m := p.member
	record := m.reach.unreachable
	record.remove(question.Dead...)
	if !record.takesOffers(time.Now()) || !p.mayTakeLinks() {
		return offerAnswer{}, nil
	}
	links := record.list()
	m.mu.RLock()
	defer m.mu.RUnlock()
	links = slices.DeleteFunc(links, func(link string) bool { return m.view.claims[link].Holder != question.Holder })
	return offerAnswer{Ready: true, Unreachable: shuffled(links)[:min(len(links), maxProbes)]}, nil
}

func shuffled(links []string) []string {
	mixed := make([]string, len(links))
	for i, from := range rand.Perm(len(links)) {
		mixed[i] = links[from]
	}
	return mixed
}

// offerTurn says when a member is next offered links, and how many.
type offerTurn struct {
	at    time.Time
	delay time.Duration
	size  int
}

// after returns the turn that follows one in which the member did or did not get an answer.
func (turn offerTurn) after(answered bool, now time.Time) offerTurn {
	if answered {
		return offerTurn{at: now, size: maxProbes}
	}
	delay := min(max(2*turn.delay, firstOfferDelay), maxOfferDelay)
	return offerTurn{at: now.Add(delay), delay: delay, size: sampleSize}
}

// offerer lends working links to the members that are cut off or lack their share, and hands over those that answer.
type offerer struct {
	*prober
	turns map[string]offerTurn
}

func (o *offerer) step(ctx context.Context) {
	m := o.member
	if !m.pulses.hasEtcd() {
		return
	}
	t := o.local.topology()
	for _, name := range o.borrowers(t) {
		m.mu.RLock()
		isCutOff := m.view.cards[name].CutOff
		m.mu.RUnlock()
		if !isCutOff && m.reach.wantedBy(name) == 0 {
			delete(o.turns, name)
			continue
		}
		if turn := o.turns[name]; !time.Now().Before(turn.at) {
			o.turns[name] = o.offer(ctx, t, name, turn)
		}
	}
}

// offer makes one round of offers to a member, and returns its next turn.
func (o *offerer) offer(ctx context.Context, t *topology, name string, turn offerTurn) offerTurn {
	m := o.member
	// This call also shows that the member is there, before a working link has to wait for it.
	asking, cancel := context.WithTimeout(ctx, pulseTimeout)
	defer cancel()
	question := offerQuestion{Holder: m.name(), Dead: m.reach.silences.deadLinks()}
	answer, err := askOwner[offerAnswer](asking, m.peers, name, callTakesOffers, question)
	if err != nil || !answer.Ready {
		return offerTurn{at: time.Now().Add(max(turn.delay, firstOfferDelay)), delay: turn.delay}
	}

	var mu sync.Mutex
	var answered []string
	probes := o.choose(t, name, answer.Unreachable, max(turn.size, sampleSize))
	lender{local: o.local, member: m, topology: t}.run(ctx, probes, func(made probe) {
		mu.Lock()
		defer mu.Unlock()
		if made.there == poll.Answered {
			answered = append(answered, made.link)
		}
	})
	if handed := answered[:min(len(answered), m.reach.wantedBy(name))]; len(handed) > 0 {
		for _, link := range handed {
			m.reach.prove(link, name)
		}
		m.wake()
	}
	return turn.after(len(answered) > 0, time.Now())
}

// choose returns up to size probes of the links that a member has given up, and of others if it lacks its share. It may
// never reach the former, and still have that.
func (o *offerer) choose(t *topology, name string, givenUp []string, size int) []probe {
	r := o.member.reach
	polled := o.local.polledLinks()
	for link := range r.provenBy() {
		delete(polled, link)
	}
	var probes []probe
	add := func(links []string, count int) {
		limit := min(len(probes)+count, maxProbes)
		for _, link := range links {
			if len(probes) >= limit || !polled[link] || !t.has(link) || t.pins[link] != "" {
				continue
			}
			if d := r.silences.answeringDevice(link, t.links[link]); d != nil {
				probes = append(probes, probe{link: link, device: d, member: name})
				delete(polled, link)
			}
		}
	}
	add(givenUp, size)
	for _, link := range givenUp {
		delete(polled, link)
	}
	if wanted := r.wantedBy(name); wanted > 0 {
		add(shuffled(slices.Collect(maps.Keys(polled))), min(size, max(wanted, sampleSize)))
	}
	return probes
}
