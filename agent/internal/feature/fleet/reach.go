package fleet

import (
	"maps"
	"sync"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/collect/poll"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/frame"
)

// A link moves for reachability only on evidence:
//
//  1. Its holder sees that none of its devices answers (reach_silence.go).
//  2. The holder lends the link to another member for one probe (reach_loan.go, reach_visit.go), and then tries again
//     itself. If only the other gets an answer, the holder hands the link to it (reach_prober.go).
//  3. The holder remembers the link (reach_record.go), and says on its card that it is cut off. While any member does,
//     no link leaves its holder without a probe (reach_sharing.go).
//  4. The others lend it working links between two polls, until it has had an answer from each that it gave up
//     (reach_offers.go).

// proofLifetime is how long a member may take to hand over a link after another has had an answer from it.
const proofLifetime = 15 * time.Second

// proof says that a member has had an answer from a link that another holds.
type proof struct {
	member string
	at     time.Time
}

// reach is what a member knows of who can reach its links. The prober finds it out, and the moves go by it.
type reach struct {
	silences    *silences
	unreachable *unreachable

	mu     sync.Mutex
	proofs map[string]proof // by link
	// wanted says how many links each other member should be offered, as of the last moves.
	wanted map[string]int
}

func newReach(u *unreachable) *reach {
	return &reach{silences: newSilences(), unreachable: u, proofs: map[string]proof{}}
}

// observe takes the poller's records.
func (r *reach) observe(records *frame.Frame, t *topology) {
	r.silences.observe(records, t, time.Now())
	if r.unreachable.isEmpty() {
		return
	}
	for i := range records.Rows {
		row := &records.Rows[i]
		if poll.OutcomeOf(row.Problems, row.Points()) == poll.Answered {
			r.unreachable.remove(t.linkOf[row.Source])
		}
	}
}

// prove has a link handed to a member that has had an answer from it.
func (r *reach) prove(link, member string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.proofs[link] = proof{member: member, at: time.Now()}
}

// provenBy returns, by link, the member that it is to be handed to.
func (r *reach) provenBy() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.proofs, func(_ string, p proof) bool { return time.Since(p.at) >= proofLifetime })
	members := make(map[string]string, len(r.proofs))
	for link, p := range r.proofs {
		members[link] = p.member
	}
	return members
}

// dropProofs forgets the proofs for links that have been handed over, so that one which comes back stays.
func (r *reach) dropProofs(links []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, link := range links {
		delete(r.proofs, link)
	}
}

// isGivingUp reports whether the member has just been shown that another reaches a link which it does not.
func (r *reach) isGivingUp(link string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, ok := r.proofs[link]
	return ok && time.Since(p.at) < proofLifetime && r.unreachable.has(link)
}

func (r *reach) setWanted(wanted map[string]int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted = wanted
}

func (r *reach) wantedBy(member string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wanted[member]
}
