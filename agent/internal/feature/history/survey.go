package history

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
)

// surveyTimeout is how long a member has to say its state.
const surveyTimeout = 5 * time.Second

// survey is the members' answers to [CallState].
type survey struct {
	began  time.Time
	states map[string]State
	// older names the members whose version keeps no copies.
	older []string
	// absent are the members that gave no answer at all.
	absent peer.Unreachable
}

func askStates(ctx context.Context, group peer.Group, asked []peer.Peer, request StateRequest) survey {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	began := time.Now()
	states, unreachable := peer.AskEach[State](ctx, group, asked, CallState, request)

	result := survey{began: began, states: states}
	for _, absent := range unreachable {
		if strings.Contains(absent.Reason, peer.UnknownCall) {
			result.older = append(result.older, absent.Member)
		} else {
			result.absent = append(result.absent, absent)
		}
	}
	return result
}

// answering returns members for the states that have just been given.
func answering(states map[string]State) members {
	fleet := members{}
	for name, state := range states {
		fleet[name] = member{State: state}
	}
	return fleet
}

// contact is what a keeper remembers of another member.
type contact struct {
	// state is the last that the member gave, if any.
	state State
	// answeredAt is when it last answered, or when this agent learnt of it.
	answeredAt time.Time
	// away says that it did not answer the last survey.
	away bool
	// older says that its version keeps no copies.
	older bool
}

// contacts has the other members of the roster, by name.
type contacts map[string]contact

// restoreContacts gives each member that was known at the last stop the usual time to answer.
func restoreContacts(heard map[string]State, now time.Time) contacts {
	c := contacts{}
	for name, state := range heard {
		c[name] = contact{state: state, answeredAt: now, away: true}
	}
	return c
}

// after returns the contacts as they are after a survey.
func (c contacts) after(answers survey, now time.Time) contacts {
	next := contacts{}
	for name, state := range answers.states {
		state.Heard = nil
		// A member can hand over its end while a survey waits for another, and then this answer is the older.
		if c[name].state.Final && c[name].answeredAt.After(answers.began) {
			state = c[name].state
		}
		next[name] = contact{state: state, answeredAt: now}
	}
	for _, name := range answers.older {
		next[name] = contact{answeredAt: now, older: true}
	}
	for _, absent := range answers.absent {
		last, isKnown := c[absent.Member]
		if !isKnown {
			last.answeredAt = now
		}
		last.away = true
		next[absent.Member] = last
	}
	return next
}

// split returns the members that count for the policy, and the names of those that have been away for too long.
func (c contacts) split(now time.Time, awayLimit time.Duration) (fleet members, gone []string) {
	fleet = members{}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		other := c[name]
		switch {
		case other.older:
		case other.away && now.Sub(other.answeredAt) > awayLimit:
			gone = append(gone, name)
		default:
			fleet[name] = member{State: other.state, away: other.away}
		}
	}
	return fleet, gone
}

// heard returns the last state of each member that has given one.
func (c contacts) heard() map[string]State {
	states := map[string]State{}
	for name, other := range c {
		if other.state.Own.Store != "" {
			states[name] = other.state
		}
	}
	return states
}

// anyKeepsCopies reports whether there is another member that could take a copy, now or when it is back.
func (c contacts) anyKeepsCopies() bool {
	for _, other := range c {
		if !other.older {
			return true
		}
	}
	return false
}
