package fleet

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/ownership"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// A link is first probed silentSlots after its first failed poll, or after maxSilence if that is sooner.
	silentSlots = 2
	maxSilence  = 15 * time.Second
	// firstProbeDelay is the pause between probes until each member has had one. It then doubles up to maxProbeDelay.
	firstProbeDelay = 2 * time.Second
	maxProbeDelay   = 15 * time.Minute
	// A link is taken for dead once the pause between its probes has grown to deadProbeDelay.
	deadProbeDelay = 4 * time.Minute
	// A link that comes and goes by itself can fail here and answer elsewhere by chance. So each of its recoveries, up to
	// maxRecoveries, calls for one more proof, and each that comes late enough for a probe also doubles the wait. They
	// count until it has had none for recoveryMemory.
	maxRecoveries  = 4
	recoveryMemory = time.Hour
	// lateAnswerTime is how long after a failed poll a gateway may still pass its answer on.
	lateAnswerTime = 30 * time.Second
)

// silence is what a member knows of one of its links on which a poll has lately failed.
type silence struct {
	// failing says, for each device whose last poll has failed, since when its polls fail.
	failing map[*sdk.Source]time.Time
	// since is the time of the first failure after the link's last answer, or zero.
	since time.Time

	recoveries, lateRecoveries int
	recoveredAt                time.Time

	// attempts counts the probes of this silence that no other member got an answer to, and proofs those in a row that
	// another did, while this one then did not.
	attempts, proofs int
	probeDelay       time.Duration
	nextProbe        time.Time
}

// isTotal reports whether no device of the link answers. It does not wait for devices with a longer interval than the
// others to fail too.
func (s *silence) isTotal(contents *linkContents) bool {
	answers := func(d *ownership.Device) bool {
		return d.Source.Interval == contents.interval && s.failing[d.Source].IsZero()
	}
	return !s.since.IsZero() && !slices.ContainsFunc(contents.settings, answers)
}

// dueAt returns when a total silence is to be probed next.
func (s *silence) dueAt(contents *linkContents) time.Time {
	if !s.nextProbe.IsZero() {
		return s.nextProbe
	}
	return s.since.Add(firstWait(contents) << s.lateRecoveries)
}

func firstWait(contents *linkContents) time.Duration {
	return min(silentSlots*contents.interval, maxSilence)
}

// end notes that an answer has come through the link.
func (s *silence) end(contents *linkContents, now time.Time) {
	if s.isTotal(contents) {
		s.recoveries = min(s.recoveries+1, maxRecoveries)
		s.recoveredAt = now
		if now.Sub(s.since) >= firstWait(contents) {
			s.lateRecoveries = min(s.lateRecoveries+1, maxRecoveries)
		}
	}
	*s = silence{failing: s.failing, recoveries: s.recoveries, lateRecoveries: s.lateRecoveries, recoveredAt: s.recoveredAt}
}

// nextProbeOf chooses the member and the device for a link's next probe. The members take turns, and a link starts with
// one of its own, so that the links of a member that is cut off spread over the others.
func (s *silence) nextProbeOf(link string, contents *linkContents, members []string) probe {
	p := probe{link: link, member: members[(hash(link)%uint64(len(members))+uint64(s.attempts))%uint64(len(members))]}
	if s.attempts < len(members) {
		// The device that answered last is the least likely to be dead.
		p.device = slices.MaxFunc(contents.settings, func(a, b *ownership.Device) int {
			return s.failing[a.Source].Compare(s.failing[b.Source])
		})
		return p
	}
	// The high bits of an affinity are the well mixed ones.
	draw := affinity(hash(link), uint64(s.attempts)) >> 32
	p.device = contents.settings[draw%uint64(len(contents.settings))]
	return p
}

// silences follows a member's polls, and says which of its links are to be probed from another member. It does no I/O.
type silences struct {
	mu     sync.Mutex
	byLink map[string]*silence
}

func newSilences() *silences { return &silences{byLink: map[string]*silence{}} }

// observe takes the poller's records.
func (all *silences) observe(records *frame.Frame, t *topology, now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for i := range records.Rows {
		row := &records.Rows[i]
		outcome := poll.OutcomeOf(row.Problems, row.Points())
		if outcome == poll.Failed || outcome == poll.Answered && len(all.byLink) > 0 {
			all.noteLocked(row.Source, outcome, t, now)
		}
	}
}

func (all *silences) noteLocked(source *sdk.Source, outcome poll.Outcome, t *topology, now time.Time) {
	link, ok := t.linkOf[source]
	if !ok || t.pins[link] != "" {
		return
	}
	s := all.byLink[link]
	if outcome == poll.Answered {
		if s != nil {
			s.end(t.links[link], now)
			delete(s.failing, source)
		}
		return
	}

	if s == nil {
		s = &silence{failing: map[*sdk.Source]time.Time{}}
		all.byLink[link] = s
	}
	s.failing[source] = cmp.Or(s.failing[source], now)
	s.since = cmp.Or(s.since, now)
}

// prune forgets the links that are no longer polled here, and those that have long been well.
func (all *silences) prune(t *topology, isPolled func(link string) bool, now time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.byLink, func(link string, s *silence) bool {
		maps.DeleteFunc(s.failing, func(source *sdk.Source, _ time.Time) bool { return t.linkOf[source] != link })
		if now.Sub(s.recoveredAt) >= recoveryMemory {
			s.recoveries = 0
			s.lateRecoveries = 0
		}
		isWell := len(s.failing) == 0 && s.recoveries == 0
		return isWell || !t.has(link) || t.pins[link] != "" || !isPolled(link)
	})
}

// dueProbes returns the probes that are due, at most maxProbes, and the longest overdue first.
func (all *silences) dueProbes(t *topology, members []string, now time.Time) []probe {
	all.mu.Lock()
	defer all.mu.Unlock()
	dueAt := map[string]time.Time{}
	for link, s := range all.byLink {
		contents := t.links[link]
		if len(members) > 0 && contents != nil && s.isTotal(contents) && !s.dueAt(contents).After(now) {
			dueAt[link] = s.dueAt(contents)
		}
	}
	links := slices.SortedFunc(maps.Keys(dueAt), func(a, b string) int { return dueAt[a].Compare(dueAt[b]) })

	var probes []probe
	for _, link := range links[:min(len(links), maxProbes)] {
		probes = append(probes, all.byLink[link].nextProbeOf(link, t.links[link], members))
	}
	return probes
}

// conclude takes the result of a probe, when so many members could have made it. It reports whether the link has now
// been shown to be out of this member's reach, and within that of the other.
func (all *silences) conclude(p probe, t *topology, members int, now time.Time) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byLink[p.link]
	if s == nil || s.since.IsZero() {
		return false // A poll has been answered meanwhile.
	}

	switch {
	case p.here == poll.Answered:
		all.noteLocked(p.device.Source, poll.Answered, t, now)
	case p.there == poll.Answered && p.here == poll.Failed:
		s.proofs++
		s.nextProbe = now
		if s.proofs <= s.recoveries {
			return false
		}
		// If the move does not come about, the link is probed again, but not at once.
		s.proofs = 0
		s.nextProbe = now.Add(maxSilence)
		return true
	default:
		s.proofs = 0
		s.attempts++
		s.probeDelay = max(s.probeDelay, firstProbeDelay)
		if s.attempts >= members {
			s.probeDelay = min(2*s.probeDelay, maxProbeDelay)
		}
		s.nextProbe = now.Add(s.probeDelay)
	}
	return false
}

// answeringDevice returns a device of a link whose last poll has not failed, or nil.
func (all *silences) answeringDevice(link string, contents *linkContents) *ownership.Device {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byLink[link]
	if s == nil {
		return contents.settings[0]
	}
	i := slices.IndexFunc(contents.settings, func(d *ownership.Device) bool { return s.failing[d.Source].IsZero() })
	if i < 0 || s.isTotal(contents) {
		return nil
	}
	return contents.settings[i]
}

// isSettled reports whether a link has been answering for so long that no late answer to an earlier poll is to come.
func (all *silences) isSettled(link string, contents *linkContents, now time.Time) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byLink[link]
	return s == nil || !s.isTotal(contents) && now.Sub(s.recoveredAt) >= lateAnswerTime
}

// deadLinks returns up to maxProbes of the links that no member has had an answer from for minutes.
func (all *silences) deadLinks() []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	var dead []string
	for link, s := range all.byLink {
		if s.probeDelay >= deadProbeDelay && len(dead) < maxProbes {
			dead = append(dead, link)
		}
	}
	return dead
}
