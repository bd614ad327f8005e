package notify

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

const (
	// maxSingleMessages is the most notices that get a message each when they are waiting together.
	maxSingleMessages = 5
	// maxWriteTime keeps a long backlog from looking like a hung plugin.
	maxWriteTime = 3 * time.Minute

	// maxDeferral is how long events wait for a deferred recipient once the other recipients have them. RFC 5321,
	// 4.5.4.1, suggests four to five days.
	maxDeferral = 4 * 24 * time.Hour
	// The agent adds no new event to a full batch, so one deferred recipient could then keep alerts from all the
	// others. When manyHeldEvents or more are waiting, they wait only as long as greylisting usually takes.
	manyHeldEvents    = 1000
	maxDeferralOfMany = 15 * time.Minute
)

// SendFunc sends a message to some of the recipients. An error means that none of them got it.
type SendFunc func(ctx context.Context, m Message, to []string) (Receipt, error)

// Receipt has the recipients that did not get a message, each with the reason. The others got it.
type Receipt struct {
	// Deferred are the recipients that may get the message later.
	Deferred map[string]error
	// Rejected are the recipients that will never get it.
	Rejected map[string]error
}

// attempt is one try at a batch.
type attempt struct {
	outbox     *Outbox
	batch      *sdk.Batch
	recipients []string
	send       SendFunc
	start      time.Time
	// blocked has the recipients that missed a message, with the reason. They are sent no later message in this
	// attempt, so that they receive messages in order.
	blocked map[string]error
	// held are the notices that a blocked recipient lacks.
	held Message
}

// sendAll returns nil once each notice is sent or refused.
func (a *attempt) sendAll(ctx context.Context, waiting Message, digestBytes int) error {
	reached := a.outbox.journal.reached
	for len(waiting) > 0 {
		// Only notices that are due to the same recipients can share a digest.
		n := 1
		for n < len(waiting) && slices.Equal(reached[waiting[n].ID], reached[waiting[0].ID]) {
			n++
		}
		if err := a.sendGroup(ctx, waiting[:n], digestBytes); err != nil {
			return err
		}
		waiting = waiting[n:]
	}
	if len(a.held) == 0 {
		return nil
	}
	return a.waitOrGiveUp()
}

// sendGroup sends notices that the same recipients lack, in digests if there are many.
func (a *attempt) sendGroup(ctx context.Context, waiting Message, digestBytes int) error {
	if len(waiting) <= maxSingleMessages {
		digestBytes = 0
	}
	singles := 0 // how many of the next notices get a message each
	for len(waiting) > 0 {
		if time.Since(a.start) > maxWriteTime {
			return fmt.Errorf("it is catching up, with at least %d events to go", len(waiting))
		}
		m := waiting[:1]
		if singles == 0 {
			m = digest(waiting, digestBytes)
		}
		err := a.sendMessage(ctx, m)
		_, refused := errors.AsType[Refusal](err)
		switch {
		case refused && len(m) > 1: // Probably just one notice is at fault, so each is sent on its own.
			singles = len(m)
			continue
		case refused:
			a.batch.Refuse(m[0].index, err.Error())
		case err != nil:
			return err
		}
		waiting = waiting[len(m):]
		singles = max(0, singles-1)
	}
	return nil
}

// sendMessage sends a message repeatedly, to the remaining recipients, for as long as some accept it. A server defers
// the recipients beyond the number that it allows for one mail.
func (a *attempt) sendMessage(ctx context.Context, m Message) error {
	journal := a.outbox.journal
	done := slices.Clone(journal.reached[m[0].ID])
	for {
		to := slices.DeleteFunc(a.recipientsExcept(done), func(r string) bool { return a.blocked[r] != nil })
		if len(to) == 0 {
			break
		}
		receipt, err := a.send(ctx, m, to)
		if err != nil {
			return err
		}
		finished := a.applyReceipt(to, receipt, len(done) > 0)
		done = append(done, finished...)
		if len(finished) > 0 && len(a.recipientsExcept(done)) > 0 {
			journal.addPartial(m, done)
		}
	}
	if len(a.recipientsExcept(done)) > 0 {
		a.held = append(a.held, m...)
		return nil
	}
	journal.add(m)
	return nil
}

// recipientsExcept returns the recipients that are not in the list.
func (a *attempt) recipientsExcept(list []string) []string {
	return slices.DeleteFunc(slices.Clone(a.recipients), func(r string) bool { return slices.Contains(list, r) })
}

// applyReceipt returns the recipients that are done with a message, because they got it or rejected it for good. If no
// recipient accepted the message, it blocks those that still need it.
func (a *attempt) applyReceipt(to []string, receipt Receipt, sentBefore bool) []string {
	taken := len(receipt.Deferred)+len(receipt.Rejected) < len(to)
	var finished []string
	for _, recipient := range to {
		deferral := receipt.Deferred[recipient]
		rejection := receipt.Rejected[recipient]
		switch {
		case deferral != nil:
			if !taken {
				a.blocked[recipient] = deferral
			}
		case rejection != nil && !taken && !sentBefore:
			// A message that has reached nobody must not count as sent.
			a.blocked[recipient] = rejection
		default:
			if rejection != nil {
				log.Printf("a message went to all but %v", rejection)
			}
			finished = append(finished, recipient)
			delete(a.outbox.deferredSince, recipient)
		}
	}
	return finished
}

// waitOrGiveUp returns the reason why the held notices must wait. If each of them has reached another recipient and
// they have waited too long, it refuses them instead, which makes them dead letters.
func (a *attempt) waitOrGiveUp() error {
	o := a.outbox
	limit := maxDeferral
	if len(a.held) >= manyHeldEvents {
		limit = maxDeferralOfMany
	}
	reachedNobody := func(n Notice) bool { return len(o.journal.reached[n.ID]) == 0 }
	giveUp := !slices.ContainsFunc(a.held, reachedNobody)
	var reasons []error
	for _, recipient := range a.recipients {
		if a.blocked[recipient] == nil {
			continue
		}
		reasons = append(reasons, a.blocked[recipient])
		if o.deferredSince[recipient].IsZero() {
			o.deferredSince[recipient] = time.Now()
		}
		if time.Since(o.deferredSince[recipient]) < limit {
			giveUp = false
		}
	}
	reason := reasons[0]
	if len(reasons) > 1 {
		reason = fmt.Errorf("%w (and %d more)", reason, len(reasons)-1)
	}

	if !giveUp {
		for i, refusal := range a.batch.Refused() {
			event := a.batch.Records[i].(*sdk.Event) // WriteTo has checked that all are events.
			o.refused[event.ID] = refusal
		}
		return reason
	}
	for _, n := range a.held {
		a.batch.Refuse(n.index, fmt.Sprintf("the other recipients have it, and it has waited too long for %v", reason))
	}
	return nil
}
