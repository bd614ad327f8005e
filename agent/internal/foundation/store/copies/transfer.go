package copies

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/datadir"
)

var errStaleRequest = errors.New("the copy has changed since the request was made")

// Result says what a piece has done to a copy.
type Result struct {
	// CaughtUp says that the copy is whole, and has all that the source had when it answered.
	CaughtUp bool `json:"caught_up"`
	// Seeding says that the copy is being made, or made anew. An older one stays listed meanwhile.
	Seeding bool `json:"seeding,omitempty"`
	// Former is set once, when the source has turned out not to have all that the copy has. It is the new id of
	// that copy, which is a former store from now on.
	Former string `json:"former,omitempty"`
	// Damage says why the copy is being made anew, if damage is the reason.
	Damage string `json:"damage,omitempty"`
}

// transfer is one step of bringing a store's copy up to date. It runs under the entry's transferMu, so the whole copy
// stays in place unless the transfer itself moves it.
type transfer struct {
	set    *Set
	entry  *entry
	result Result
}

// request returns what the entry needs next, without the budget.
func (t *transfer) request() Request {
	e := t.entry
	if e.draft != nil {
		return e.draft.request()
	}
	request := Request{Store: e.id}
	if whole := e.whole.Load(); whole != nil {
		request = whole.replica.request()
	}
	if t.needsSeed() {
		request.Seed = seedRequest{Stage: stageBegin, Suspect: e.badSnapshot}
	}
	return request
}

func (t *transfer) needsSeed() bool {
	whole := t.entry.whole.Load()
	return whole == nil || t.entry.outdated || whole.damage.Load() != nil
}

// prepare finds out whether the whole copy can go on.
func (t *transfer) prepare() error {
	whole := t.entry.whole.Load()
	if whole == nil || t.entry.draft != nil {
		return nil
	}
	loadErr := whole.replica.ensureLoaded()
	if err := whole.checkSuspects(); err != nil {
		return err
	}
	if whole.isUnusable() {
		return nil
	}
	return loadErr
}

func (t *transfer) apply(ctx context.Context, request Request, piece *Piece) error {
	request.Budget = 0
	request.MaxBytes = 0
	if request != t.request() {
		return errStaleRequest
	}
	if whole := t.entry.whole.Load(); whole != nil && whole.damage.Load() != nil {
		t.result.Damage = whole.damage.Load().reason
	}
	if piece.hasRecords() || request.Seed.Stage != "" {
		if err := t.set.space.checkRoom(t.set.replicas()); err != nil {
			return err
		}
	}

	var err error
	if t.entry.draft != nil {
		err = t.continueSeed(ctx, piece)
	} else {
		err = t.continueCopy(ctx, request, piece)
	}
	t.result.Seeding = t.entry.draft != nil || t.needsSeed()
	return err
}

// continueCopy applies the answer to a request that had the whole copy's tip, if there is such a copy.
func (t *transfer) continueCopy(ctx context.Context, request Request, piece *Piece) error {
	e := t.entry
	whole := e.whole.Load()
	forked, err := isForked(whole, piece)
	if err != nil {
		return err
	}
	if forked {
		return t.keepAsFormer()
	}
	if request.Seed.Stage == "" {
		return t.follow(ctx, whole.replica, piece)
	}

	if piece.Behind != nil && whole != nil && !whole.isUnusable() { // A seed from this source would lack records.
		e.outdated = false
		whole.damage.Store(nil)
		return nil
	}
	if piece.Snapshot == nil {
		return errWrongPiece
	}
	e.draft, err = newDraft(datadir.Dir(e.path+sqlite.DraftSuffix), e.id, piece.Snapshot, t.set.summaries)
	e.seeding.Store(err == nil)
	return err
}

// isForked reports whether a source and a whole copy, which may be nil, have gone different ways.
func isForked(whole *wholeCopy, piece *Piece) (bool, error) {
	switch {
	case whole == nil:
		return false, nil
	case piece.Forked || piece.Behind == nil || whole.isUnusable():
		return piece.Forked, nil
	}
	v := whole.replica.view()
	return v.contradicts(*piece.Behind)
}

func (t *transfer) follow(ctx context.Context, r *replica, piece *Piece) error {
	err := piece.appendTo(r, refuseGap)
	if errors.Is(err, errGap) {
		t.entry.outdated = true
		return r.ensureLoaded()
	}
	if err != nil {
		return err
	}
	if err := t.tidy(ctx, r, piece); err != nil {
		return err
	}

	// A copy that could not sum up some revisions takes the source's summaries, once those have them.
	if piece.Summarized != (catalog.Position{}) {
		revisedAt := r.view().contents.Copy.RevisedAt
		t.entry.outdated = revisedAt != catalog.Position{} && !piece.Summarized.Before(revisedAt)
	}
	t.result.CaughtUp = piece.Complete && !t.entry.outdated
	return nil
}

// tidy does the work that a piece makes urgent. The rest is left to [Set.Run], so that following is not held up.
func (t *transfer) tidy(ctx context.Context, r *replica, piece *Piece) error {
	if len(piece.Excerpts) == 0 && piece.Notes == nil {
		return nil
	}
	// Only an update finds out whether a revision can be summed up, and a report must not be wrong until then.
	lost := r.lostSegments()
	if len(lost) > 0 || hasRevisedRemoved(r) {
		if err := update(ctx, r, t.set.folder.Clock.Now()); err != nil {
			return err
		}
	}
	for _, e := range lost {
		if err := r.removeIfSummarized(e); err != nil {
			return err
		}
	}
	if piece.Complete {
		return nil
	}
	// A copy that catches up could otherwise outgrow the budget faster than Run removes its readings.
	return t.set.space.updateAndTrim(ctx, r, t.set.replicas(), 1)
}

func (t *transfer) continueSeed(ctx context.Context, piece *Piece) error {
	e := t.entry
	d := e.draft
	if piece.SnapshotGone || piece.Forked || piece.Behind != nil {
		e.dropDraft()
		return nil
	}
	var err error
	if d.seed.Stage == stageTables {
		err = d.addRows(piece.Table)
		e.badSnapshot = errors.Is(err, errBadSnapshot)
	} else {
		err = t.seedRecords(ctx, piece)
	}

	// A draft is kept after a cancelled update, and begun again after anything else.
	if err != nil && ctx.Err() == nil {
		e.dropDraft()
	}
	if errors.Is(err, errGap) {
		return nil
	}
	return err
}

func (t *transfer) seedRecords(ctx context.Context, piece *Piece) error {
	d := t.entry.draft
	r := d.replica
	if err := piece.appendTo(r, d.bridgeGap); err != nil {
		return err
	}
	if !piece.Complete {
		return t.set.space.updateAndTrim(ctx, r, []*replica{r}, t.set.parts(t.entry))
	}
	if err := d.checkComplete(); err != nil {
		return err
	}
	if err := update(ctx, r, t.set.folder.Clock.Now()); err != nil {
		return err
	}
	if err := t.tidy(ctx, r, piece); err != nil {
		return err
	}
	return t.install()
}

// install makes the draft the whole copy.
func (t *transfer) install() error {
	e := t.entry
	r := e.draft.replica
	if err := r.close(); err != nil {
		return err
	}
	if old := e.whole.Load(); old != nil && !supersedes(r, old.replica) {
		if err := t.keepAsFormer(); err != nil {
			return err
		}
	}
	if err := e.changeFolder(t.set.summaries, func() error { return e.replaceWith(r.dir.Path()) }); err != nil {
		return err
	}
	e.dropDraft()
	e.outdated = false
	t.result.CaughtUp = true
	t.set.space.trim(t.set.replicas(), 1)
	return nil
}

// supersedes reports whether a new copy has all the history of an old one, which its source has not contradicted.
func supersedes(next, old *replica) bool {
	n := next.view()
	o := old.view()
	if n.end().Before(o.end()) || n.events < o.events {
		return false
	}
	// The store may have lost readings before it had summarized them, and after the old copy had.
	held := catalog.NoSlots
	for _, e := range o.contents.Segments {
		held = held.Join(e.Span)
	}
	for _, span := range o.contents.Expired {
		held = held.Join(span)
	}
	isNewLoss := func(span catalog.Span) bool {
		return span.Overlaps(held) && !slices.Contains(o.contents.Unsummarized, span)
	}
	return n.contents.Copy.RevisedAt != catalog.Position{} || !slices.ContainsFunc(n.contents.Unsummarized, isNewLoss)
}

// keepAsFormer gives the whole copy a new id. Two members whose copies end alike choose the same one.
func (t *transfer) keepAsFormer() error {
	e := t.entry
	end := e.whole.Load().replica.request().Tip
	id := deriveID(e.id, fmt.Sprint(end.End, end.Generation, end.LastBatch.End, end.Events, end.EventSum))
	former := t.set.reserve(id)
	defer former.transferMu.Unlock()

	err := former.changeFolder(t.set.summaries, func() error {
		return e.changeFolder(t.set.summaries, func() error { return rename(e.path, former.path) })
	})
	if err != nil {
		return err
	}
	e.outdated = false
	t.result.Former = former.id
	return nil
}
