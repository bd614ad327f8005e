package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/deliver"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/peer"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/copies"
)

const (
	// formerCheckInterval is how often the copies are checked for a backlog that nobody else will send.
	formerCheckInterval = 3 * time.Second
	// formerRecheckInterval is how long a copy is left alone once all of its backlog is known to be sent.
	formerRecheckInterval = time.Minute
)

// formerSeries are the series of which a copy has records.
var formerSeries = []store.Series{store.Readings, store.Events}

// formerBacklogs sends the outputs what the former stores had not delivered to them.
type formerBacklogs struct {
	service *Service
	// seen has the copies as of the last check, and isDoneUntil those that need no check for a while.
	seen        map[string]copies.Info
	isDoneUntil map[copies.Info]time.Time
	lastError   string
}

// DeliverFormerStores sends the backlogs of the former stores that this agent keeps, until ctx ends. Of the members
// that keep a store, one sends and the others note how far it has come.
func (s *Service) DeliverFormerStores(ctx context.Context) {
	f := &formerBacklogs{service: s, isDoneUntil: map[copies.Info]time.Time{}}
	ticker := time.NewTicker(formerCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f.logChange(ctx, f.check(ctx))
		case <-ctx.Done():
			return
		}
	}
}

func (f *formerBacklogs) logChange(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		f.lastError = ""
		return
	}
	if err.Error() != f.lastError {
		f.lastError = err.Error()
		f.service.agent.Log.Warn("the backlog of a former store waits", "error", err)
	}
}

func (f *formerBacklogs) check(ctx context.Context) error {
	s := f.service
	// A list of members that is not up to date would make a former store of one whose member is merely missing from it.
	roster := s.site.Peers.Roster()
	if roster.Trouble != "" || len(roster.Peers) == 0 {
		return nil
	}
	waiting, err := f.findWaiting()
	if len(waiting) == 0 {
		return err
	}

	stores, findErr := s.findFormerStores(ctx)
	errs := []error{err, findErr}
	for _, info := range stores.kept {
		if waiting[info.Store] {
			errs = append(errs, f.deliverStore(ctx, stores.all, info.Store))
		}
	}
	return errors.Join(errs...)
}

// findWaiting returns the copies that have stopped growing and have a backlog. It calls no other member.
func (f *formerBacklogs) findWaiting() (map[string]bool, error) {
	held, err := copies.List(f.service.Settings().DataDir)
	errs := []error{err}
	maps.DeleteFunc(f.isDoneUntil, func(_ copies.Info, until time.Time) bool { return time.Now().After(until) })
	before := f.seen
	f.seen = map[string]copies.Info{}

	waiting := map[string]bool{}
	for _, info := range held {
		f.seen[info.Store] = info
		if _, isDone := f.isDoneUntil[info]; isDone || before[info.Store] != info {
			continue
		}
		_, backlogs, err := f.unsentBacklogs(info.Store)
		errs = append(errs, err)
		if len(backlogs) > 0 {
			waiting[info.Store] = true
		} else if err == nil {
			f.isDoneUntil[info] = time.Now().Add(formerRecheckInterval)
		}
	}
	return waiting, errors.Join(errs...)
}

// formerBacklog is what one output lacks of a former store.
type formerBacklog struct {
	output   string
	delivery *deliver.Delivery
	// cursor is where the store's own delivery had come among the readings.
	cursor store.Position
	sent   SentRange
	end    store.Positions
}

func (b formerBacklog) isSent() bool {
	return !slices.ContainsFunc(formerSeries, func(series store.Series) bool { return b.sent.To[series].Before(b.end[series]) })
}

// unsentBacklogs returns this agent's state as a store's keeper, and the backlogs of the outputs that it has too.
func (f *formerBacklogs) unsentBacklogs(id string) (KeeperState, []formerBacklog, error) {
	s := f.service
	own, err := s.keeperState(id)
	if err != nil || own.Copy == nil {
		return own, nil, err
	}
	var cursors []store.Backlog
	err = readCopy(s.Settings().DataDir, id, func(reader *store.Reader) (err error) {
		cursors, err = reader.Outputs.Backlogs()
		return err
	})
	if err != nil {
		return own, nil, fmt.Errorf("reading the cursors in the copy of the store of %s: %w", own.Copy.Member, err)
	}

	var backlogs []formerBacklog
	for output, delivery := range s.agent.Outputs.Deliveries() {
		taken := slices.DeleteFunc(slices.Clone(cursors), func(cursor store.Backlog) bool {
			return cursor.Output != output || !delivery.Takes(cursor.Series)
		})
		backlog := planBacklog(own, output, taken)
		backlog.delivery = delivery
		if !backlog.isSent() {
			backlogs = append(backlogs, backlog)
		}
	}
	return own, backlogs, nil
}

// planBacklog takes an output's cursors in a copy. A series without one has no backlog.
func planBacklog(own KeeperState, output string, cursors []store.Backlog) formerBacklog {
	var ends store.Positions
	ends[store.Readings] = own.Copy.End
	ends[store.Events] = store.Position{Sequence: own.Copy.Events}

	backlog := formerBacklog{output: output}
	for _, cursor := range cursors {
		backlog.sent.To[cursor.Series] = cursor.From
		backlog.end[cursor.Series] = ends[cursor.Series]
		if cursor.End.Before(ends[cursor.Series]) { // The output had left that member's pipeline.
			backlog.end[cursor.Series] = cursor.End
		}
	}
	backlog.cursor = backlog.sent.To[store.Readings]
	backlog.sent.From = own.start(backlog.cursor)

	// If the copy now begins earlier than the one that was sent from, as after a merge, the readings are sent anew.
	sent, isKnown := own.Sent[output]
	if isKnown && !backlog.sent.From.Before(sent.From) {
		backlog.sent.From = sent.From
		backlog.sent.To[store.Readings] = catalog.Later(backlog.cursor, sent.To[store.Readings])
	}
	backlog.sent.To[store.Events] = catalog.Later(backlog.sent.To[store.Events], sent.To[store.Events])
	return backlog
}

// deliverStore learns what the other keepers have sent, and sends the rest if it falls to this agent.
func (f *formerBacklogs) deliverStore(ctx context.Context, all *peer.Stores, id string) error {
	s := f.service
	roster := s.site.Peers.Roster()
	running := slices.DeleteFunc(roster.Others(), func(member peer.Peer) bool { return !member.Alive })
	// A keeper that does not answer is not waited for, since a record that is sent twice does less harm than none.
	keepers, _ := peer.AskEach[KeeperState](ctx, s.site.Peers, running, callFormerBacklog, id)
	for _, keeper := range keepers {
		for output := range s.agent.Outputs.Deliveries() {
			sent, ok := keeper.Sent[output]
			if !ok {
				continue
			}
			if err := s.formerProgress.advance(s.Settings().DataDir, id, output, sent); err != nil {
				return err
			}
		}
	}

	own, backlogs, err := f.unsentBacklogs(id)
	keepers[roster.Self] = own
	errs := []error{err}
	for _, backlog := range backlogs {
		if chooseSender(keepers, backlog.output, backlog.cursor) != roster.Self {
			continue
		}
		if err := f.send(ctx, all, own, backlog); err != nil {
			errs = append(errs, fmt.Errorf("sending that of %s to %s: %w", own.Copy.Member, backlog.output, err))
		}
	}
	return errors.Join(errs...)
}

func (f *formerBacklogs) send(ctx context.Context, all *peer.Stores, own KeeperState, backlog formerBacklog) error {
	s := f.service
	id := own.Copy.Store
	former, err := s.openFormer(ctx, all, id, backlog.output)
	if err != nil {
		return err
	}
	defer former.Reader.Close()
	s.formerProgress.setSending(id)
	defer s.formerProgress.setSending("")

	at := backlog.sent.To[store.Readings]
	lacksReadings := at.Before(own.Oldest) && at.Before(backlog.end[store.Readings])
	var total deliver.Replayed
	for _, series := range formerSeries {
		for backlog.sent.To[series].Before(backlog.end[series]) {
			next, result, err := backlog.delivery.SendFormer(ctx, former, series, backlog.sent.To[series], backlog.end[series])
			if err != nil {
				return err
			}
			// New damage may have hidden records. It stops the sending once, so that a better copy can take over.
			if damage := former.Reader.Damage(); damage != nil && !own.Copy.Damaged {
				return damage
			}
			total.Add(result)
			backlog.sent.To[series] = next
			if err := s.formerProgress.advance(s.Settings().DataDir, id, backlog.output, backlog.sent); err != nil {
				return err
			}
		}
	}
	f.logSent(own, backlog.output, total, lacksReadings || former.Reader.Damage() != nil)
	return nil
}

func (f *formerBacklogs) logSent(own KeeperState, output string, total deliver.Replayed, mayLackSome bool) {
	log := f.service.agent.Log.With("member", own.Copy.Member, "output", output)
	log.Info("sent the backlog of a former store", "stored", total.Stored)
	if total.Refused > 0 {
		log.Warn("the output refused records of a former store; `rollcall replay` sends them again",
			"refused", total.Refused, "reason", total.Reason)
	}
	if mayLackSome {
		log.Warn("the copy of a former store may lack a part of its backlog; " +
			"if its data folder still exists, start the member once more to deliver the rest")
	}
}
