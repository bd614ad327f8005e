package copies

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/sqlite"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/catalog"
)

// ErrDamaged reports a copy in which damage is confirmed.
var ErrDamaged = errors.New("the copy is damaged")

// wholeCopy is a copy that is listed.
type wholeCopy struct {
	replica *replica
	source  *source
	// damage is nil until damage is confirmed.
	damage atomic.Pointer[damage]
}

// damage is why a copy should be seeded anew.
type damage struct {
	reason string
	// contained says that it cost only old readings, which have been removed. The copy then answers as before.
	contained bool
}

// isUnusable reports whether the copy has damage that its readers would meet.
func (w *wholeCopy) isUnusable() bool {
	found := w.damage.Load()
	return found != nil && !found.contained
}

func (w *wholeCopy) info() Info {
	info := w.replica.info()
	info.Damaged = w.isUnusable() || len(w.replica.dir.Suspects()) > 0
	return info
}

// checkSuspects verifies the copy if anybody has met what may be damage in it.
func (w *wholeCopy) checkSuspects() error {
	if w.isUnusable() || len(w.replica.dir.Suspects()) == 0 {
		return nil
	}
	_, err := w.verify()
	return err
}

// verify reads the whole copy, and returns the damage that it has found, or nil. An error says that it could not tell.
func (w *wholeCopy) verify() (*damage, error) {
	r := w.replica
	// The small files are written anew from memory, which repairs them.
	err := r.with(func() error { return errors.Join(r.saveCatalog(), r.dir.WriteID(r.contents.ID)) })
	if sqlite.IsDamage(err) && !errors.Is(err, errClosed) {
		w.damage.Store(&damage{reason: err.Error()})
		return w.damage.Load(), nil
	}
	if err != nil {
		return nil, err
	}

	suspects := r.dir.Suspects()
	verdict, err := store.Verify(r.dir.Path(), r.summaries.Schema)
	if err != nil {
		return nil, err
	}
	var found *damage
	if len(verdict.Damage) > 0 {
		found = &damage{reason: verdict.Damage[0].File + ": " + verdict.Damage[0].Reason}
		found.contained, err = removeDamagedSegments(r, verdict.Damage)
		if err != nil {
			return nil, err
		}
		w.damage.Store(found)
		if !found.contained {
			return found, nil
		}
	}

	for _, file := range suspects {
		r.dir.ClearSuspect(file)
	}
	for _, d := range verdict.Damage {
		r.dir.ClearSuspect(d.File)
	}
	return found, nil
}

// removeDamagedSegments reports whether all the damage was in segments that a copy can do without. The last copy of a
// former store has no source, and must not be lost to that. Older segments go too, since they may have values that a
// damaged one has revised.
func removeDamagedSegments(r *replica, damaged []store.Damage) (removed bool, err error) {
	err = r.with(func() error {
		entries := r.contents.Entries(catalog.Readings)
		last := -1
		for _, d := range damaged {
			i := slices.IndexFunc(entries, func(e catalog.Entry) bool { return e.File() == d.File })
			if i < 0 || !r.canRemove(entries[i]) {
				return nil
			}
			last = max(last, i)
		}
		for _, e := range entries[:last+1] {
			if err := r.removeSegment(e); err != nil {
				return err
			}
		}
		removed = true
		return nil
	})
	return removed, err
}

func (w *wholeCopy) errorFor(found *damage) error {
	return fmt.Errorf("%w: %s: %s", ErrDamaged, w.replica.dir, found.reason)
}
