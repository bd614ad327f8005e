package fleet

import "time"

const (
	// adoptionDelay is how long a member leaves free links to the others while none of them is claimed.
	adoptionDelay = 2 * leaseTTL
	// The member then keeps more than its share for firstSurplusTime. That doubles with each adoption, until it has made
	// none for surplusMemory, so that a lasting fault moves links ever more rarely.
	firstSurplusTime = time.Minute
	maxSurplusTime   = 4 * time.Hour
	surplusMemory    = 24 * time.Hour
)

// adoption says when a member claims free links that are another's share. That member may keep its lease and yet claim
// nothing, as when its disk hangs. Or it may work out other shares, since it hears other members or runs another version.
type adoption struct {
	// left is how many free links the member has left to others, and since is when that number last fell or began.
	left  int
	since time.Time

	adoptedAt   time.Time
	surplusTime time.Duration
}

// isDue reports whether the links that are left to others have waited long enough.
func (a *adoption) isDue(now time.Time) bool { return a.left > 0 && now.Sub(a.since) >= adoptionDelay }

func (a *adoption) keepsSurplus(now time.Time) bool { return now.Sub(a.adoptedAt) < a.surplusTime }

// decideMoves returns a member's moves, with the claims of an adoption if one is due. again is when time alone may
// change them, or zero.
func (a *adoption) decideMoves(v *view, self selfState, now time.Time) (next moves, again time.Time) {
	self.keepsSurplus = a.keepsSurplus(now)
	next = v.decideMoves(self)
	if a.left == 0 || next.leftToOthers < a.left {
		a.since = now
	}
	a.left = next.leftToOthers

	if a.isDue(now) {
		if now.Sub(a.adoptedAt) >= surplusMemory {
			a.surplusTime = 0
		}
		a.surplusTime = min(max(2*a.surplusTime, firstSurplusTime), maxSurplusTime)
		a.adoptedAt = now
		a.since = now
		self.adopts = true
		self.keepsSurplus = true
		next = v.decideMoves(self)
	}

	switch {
	case a.left > 0:
		return next, a.since.Add(adoptionDelay)
	case self.keepsSurplus:
		return next, a.adoptedAt.Add(a.surplusTime)
	}
	return next, time.Time{}
}
