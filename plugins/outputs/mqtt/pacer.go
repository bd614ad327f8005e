package mqtt

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	// Brokers do not state their quota, so the pacer searches for it. At the first refusal the rate is set to
	// initialRate messages a second. Each further refusal multiplies it by slowDownFactor, and each accepted message
	// adds rateStep, which comes to 10 % a second. Above maxPacedRate, only the user's limit applies again.
	initialRate    = 1000
	slowDownFactor = 0.7
	rateStep       = 0.1
	maxPacedRate   = 10_000

	// overlapCooldown is how long each topic keeps to one message in flight after a refusal.
	overlapCooldown = 10 * time.Minute
)

// pacer decides how soon a message may follow the last. It outlasts batches and connections.
//
// An MQTT 5 broker can reject one message and accept the next, so a topic's order is guaranteed only while it has a
// single message in flight.
type pacer struct {
	limiter *rate.Limiter
	// maxRate is the user's limit, or rate.Inf.
	maxRate rate.Limit
	// window is how many messages may be in flight. It starts at one and grows with
	// each that is taken, so that few are under way when a quota is reached.
	window int
	// overlap allows a topic several messages in flight.
	overlap     bool
	lastRefusal time.Time
}

func newPacer(settings *config) *pacer {
	p := &pacer{limiter: rate.NewLimiter(rate.Inf, 1), maxRate: rate.Inf, window: 1}
	// Under 3.1.1 a broker turns a message down by hanging up, so nothing overtakes it.
	p.overlap = settings.Version == mqtt311
	if settings.MaxRate > 0 {
		p.maxRate = rate.Limit(settings.MaxRate)
		p.setRate(p.maxRate)
	}
	return p
}

func (p *pacer) setRate(limit rate.Limit) {
	p.limiter.SetLimit(limit)
	if limit != rate.Inf {
		p.limiter.SetBurst(1 + int(limit/100)) // Timers are too coarse to space out single messages.
	}
}

// onTaken notes that the broker has taken a message.
func (p *pacer) onTaken() {
	p.window = min(p.window+1, maxWindow)
	limit := p.limiter.Limit()
	if limit == p.maxRate {
		return
	}
	if limit > maxPacedRate {
		p.setRate(p.maxRate)
		return
	}
	p.setRate(min(limit+rateStep, p.maxRate))
}

// onRejected notes that the broker has not taken a message that must come again.
func (p *pacer) onRejected() {
	p.window = 1
	p.overlap = false
	p.lastRefusal = time.Now()
}

func (p *pacer) slowDown() {
	limit := p.limiter.Limit()
	if limit > maxPacedRate {
		p.setRate(initialRate)
		return
	}
	p.setRate(max(1, limit*slowDownFactor))
}

// onTooSlow notes that waiting a round trip for each message of a topic cannot keep up. Falling behind for ever would
// be worse than a repeated message, so it allows several in flight for each topic, unless a recent refusal makes
// repeats likely.
func (p *pacer) onTooSlow() {
	if !p.overlap && time.Since(p.lastRefusal) > overlapCooldown {
		p.overlap = true
		p.window = 1
	}
}
