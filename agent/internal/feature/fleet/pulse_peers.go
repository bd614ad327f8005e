package fleet

import (
	"maps"
	"slices"
	"time"
)

// forgetDelay is how long a silent member is remembered once etcd has no card for it, which may be since etcd was wiped.
const forgetDelay = time.Minute

// peerState is what a member knows of another.
type peerState struct {
	contact contact
	// card is the contact that etcd last had for it. A pulse can bring a later one.
	card     contact
	progress datedProgress

	// last is the last pulse that was accepted from it, with its links in polled and wanted.
	last           pulse
	polled, wanted linkSet
	heardAt        stamp
	// heardTime is heardAt by this member's clock.
	heardTime time.Time
	// echoed is the last echo that it has sent. promisedAt is the last stamp of this run that it has echoed.
	echoed     echo
	promisedAt stamp
	// triedAt is when the last call to it began that has ended, whether or not it was answered.
	triedAt stamp
	// regainedEtcdAt is when it was last heard to have etcd again, or zero.
	regainedEtcdAt stamp
	// calledAt is when its last call came.
	calledAt stamp
	// hasNoPulse says that it runs a version without pulses.
	hasNoPulse bool

	// running says that it may be running, as far as this member can know, and run which start of it that is.
	running bool
	run     string
	// leasedRun is the run that had a lease in the last view, or "". leaseEndedAt is by when its last lease had ended.
	leasedRun    string
	leaseEndedAt stamp
	// cardLostAt is since when etcd has had no card for it, or zero.
	cardLostAt stamp
	// comparedAt has the versions, this member's and the peer's, whose links were last compared.
	comparedAt [2]int
}

// isHeard reports whether it has been heard lately, and has not said goodbye.
func (p *peerState) isHeard(now stamp) bool {
	return now < p.heardAt.add(silenceTimeout) && !p.last.Goodbye
}

// mustPromise reports whether a member without a lease needs its promise. One without pulses can give none, and that is
// no reason to stop polling.
func (p *peerState) mustPromise() bool {
	return p.running && !p.hasNoPulse && !p.contact.predatesPulses()
}

// accepts reports whether a pulse is news from the member, and not a late one or one from a second agent under its name.
func (p *peerState) accepts(now stamp, in pulse) bool {
	if in.Run == p.last.Run {
		return in.Stamp > p.last.Stamp && (in.Links != nil || in.Version == p.last.Version)
	}
	isRestart := !p.isHeard(now) || p.hasNoPulse || in.Contact.URL == p.contact.URL
	return in.Links != nil && (isRestart || in.Run == p.leasedRun)
}

// peerTable is the other members, by name.
type peerTable map[string]*peerState

func (t peerTable) get(name string) *peerState {
	if t[name] == nil {
		t[name] = &peerState{}
	}
	return t[name]
}

// observe takes over what a current view says of the other members. isNewSession says that the view before it was
// not current.
func (t peerTable) observe(now stamp, v *view, self string, isNewSession bool) {
	for name, c := range v.cards {
		if name == self {
			continue
		}
		if p := t.get(name); c.contact != p.card {
			p.card = c.contact
			p.contact = c.contact
		}
	}
	for name, p := range t {
		_, hasCard := v.cards[name]
		if hasCard {
			p.cardLostAt = 0
		} else if p.cardLostAt == 0 {
			p.cardLostAt = now
		}

		leasedRun := v.alive[name].Run
		switch {
		case isNewSession:
			// The member may not know yet that this one runs, and so may poll without its promise for a while.
			p.leaseEndedAt = now.add(leaseTTL)
		case leasedRun == "" && p.leasedRun != "":
			p.leaseEndedAt = max(p.leaseEndedAt, now)
		}
		p.leasedRun = leasedRun
	}
}

// setRunning replaces who may be running by these runs, and by the members that are heard. A member that is new among
// them counts as having promised at promisedAt, since it takes no link in its first seconds.
func (t peerTable) setRunning(now stamp, runs map[string]string, promisedAt stamp) {
	for name, p := range t {
		run, isListed := runs[name]
		hasLeft := p.last.Goodbye && (run == p.last.Run || run == "")
		running := p.isHeard(now) || isListed && !hasLeft
		if running && !p.running {
			p.promisedAt = max(p.promisedAt, promisedAt)
		}
		p.running = running
		if isListed && !p.isHeard(now) {
			p.run = run
		}
	}
}

// runs returns the run of each member that may be running.
func (t peerTable) runs() map[string]string {
	runs := map[string]string{}
	for name, p := range t {
		if p.running {
			runs[name] = p.run
		}
	}
	return runs
}

// promisedAt returns the latest time from which every member that may be running has promised to take no link.
func (t peerTable) promisedAt(now stamp) stamp {
	earliest := now
	for _, p := range t {
		if p.mustPromise() {
			earliest = min(earliest, p.promisedAt)
		}
	}
	return earliest
}

// isOvertaken reports whether a member without pulses can be taken to claim the links of one whose lease was last renewed
// at a time. Only a third member can show that, by having etcd for as long as a lease lasts.
func (t peerTable) isOvertaken(leasedAt stamp) bool {
	var hasRival, etcdWorks bool
	for _, p := range t {
		hasRival = hasRival || p.running && !p.mustPromise()
		etcdWorks = etcdWorks || p.last.HasEtcd && p.heardAt > max(leasedAt, p.regainedEtcdAt).add(leaseTTL)
	}
	return hasRival && etcdWorks
}

// unpromising lists the members whose promise is missing, in order.
func (t peerTable) unpromising(now stamp) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(name string) bool {
		return !t[name].mustPromise() || now < t[name].promisedAt.add(fenceTimeout)
	})
}

// wereTriedSince reports whether each member has been heard or called since a time.
func (t peerTable) wereTriedSince(since stamp) bool {
	for _, p := range t {
		if p.triedAt < since && p.heardAt < since {
			return false
		}
	}
	return true
}

// haveEchoed reports whether each member that matches has answered a version of this member's links.
func (t peerTable) haveEchoed(run string, version int, match func(*peerState) bool) bool {
	for _, p := range t {
		if match(p) && (p.last.Echo.Run != run || p.last.Echo.Version != version) {
			return false
		}
	}
	return true
}

// poller returns a member that is heard and says that it polls a link, or "".
func (t peerTable) poller(now stamp, link string) string {
	linkHash := hash(link)
	for name, p := range t {
		if p.isHeard(now) && p.polled[linkHash] {
			return name
		}
	}
	return ""
}

// isWanted reports whether a member that is heard is about to poll a link.
func (t peerTable) isWanted(now stamp, link string) bool {
	for _, p := range t {
		if p.isHeard(now) && p.wanted.has(link) {
			return true
		}
	}
	return false
}

// forgetGone removes the members that etcd has forgotten.
func (t peerTable) forgetGone(now stamp) {
	maps.DeleteFunc(t, func(_ string, p *peerState) bool {
		return p.cardLostAt != 0 && now > max(p.cardLostAt, p.heardAt).add(forgetDelay)
	})
}

// keepsUntil returns until when the member keeps others from a link on which no claim is in force. c is the link's
// claim, and isHolder says that it is this member's.
func (p *peerState) keepsUntil(now stamp, link uint64, contents *linkContents, c claim, isHolder bool) stamp {
	hasClaim := isHolder && !c.Released
	if p.last.Goodbye {
		return 0
	}
	// A member that had etcd at its last pulse may have claimed the link since, and a release in etcd is later than
	// its list. One without pulses lists nothing.
	goesByClaims := p.last.HasEtcd || p.hasNoPulse
	mayPoll := p.polled[link] || p.wanted[link]
	if goesByClaims {
		mayPoll = hasClaim || mayPoll && !c.Released
	}
	if p.isHeard(now) {
		if mayPoll {
			return p.heardAt.add(silenceTimeout)
		}
		return 0
	}

	if !contents.exclusive || !mayPoll && !hasClaim {
		return 0
	}
	inFlight := max(0, fenceTimeout+contents.timeout+closeAllowance-silenceTimeout)
	return max(p.heardAt.add(silenceTimeout), p.leaseEndedAt).add(inFlight)
}

// keptLinks returns the member that keeps each link on which no claim is in force, if one does, and when the first
// silent member ceases to.
func (t peerTable) keptLinks(now stamp, v *view, top *topology) (kept map[string]string, until stamp) {
	kept = map[string]string{}
	for link, contents := range top.links {
		c := v.claims[link]
		if v.isInForce(c) {
			continue
		}
		linkHash := hash(link)
		for name, p := range t {
			keptUntil := p.keepsUntil(now, linkHash, contents, c, c.Holder == name)
			if keptUntil <= now || v.isHandedOver(c) && !p.isHeard(now) {
				continue
			}
			kept[link] = max(kept[link], name)
			if !p.isHeard(now) && (until == 0 || keptUntil < until) {
				until = keptUntil
			}
		}
	}
	return kept, until
}
