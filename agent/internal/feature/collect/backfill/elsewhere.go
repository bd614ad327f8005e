package backfill

import (
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// NotTried marks a step's error as one that costs no attempt, like [ErrNotTried].
func NotTried(err error) error { return notTried{err} }

type notTried struct{ error }

func (notTried) Is(target error) bool { return target == ErrNotTried }

// qualityIn returns the best quality that any of the runs has for a point at a slot.
func qualityIn(runs []ledger.Run, slot time.Time, point string) sdk.Quality {
	best := sdk.BadOutOfService
	for _, run := range runs {
		if run.Within(slot, slot.Add(1)).Slots() > 0 && slices.Contains(run.Layout.Names, point) {
			best = sdk.BetterQuality(best, run.Qualities().Point(point))
		}
	}
	return best
}

// yield takes out of the offers the values that another member's stand against,
// and returns the slots that have some left. So the policy holds across a fleet.
func (v *Reviser) yield(slots [][]*sdk.Reading, o Offer, tally *Tally) ([][]*sdk.Reading, error) {
	var keys []ledger.Key
	for _, offers := range slots {
		keys = append(keys, ledger.KeyOf(offers[0].Source))
	}
	slices.SortFunc(keys, ledger.Key.Compare)
	// A device's own log is right whoever has the slot. A table must not pass a member by.
	runs, err := v.Elsewhere(slices.Compact(keys), slots[0][0].Slot, slots[len(slots)-1][0].Slot.Add(1), o.Flag == sdk.Imported)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(slots), func(offers []*sdk.Reading) bool {
		for _, r := range offers {
			for i, c := range cellsOf(r) {
				switch theirs := qualityIn(runs[ledger.KeyOf(r.Source)], r.Slot, r.Source.Points[i].Name); {
				case c.value.IsZero():
					continue
				case !o.Policy.admits(cell{quality: theirs}, c):
					tally.Kept++
				case theirs == sdk.Good: // two Good values, of which a report could not tell the later
					tally.refuse("another member has the value; replace it there", 1)
				default:
					continue
				}
				r.Values[i], r.Problems = sdk.Value{}, slices.DeleteFunc(r.Problems, func(p sdk.Problem) bool { return p.Point == i })
			}
		}
		return valuesIn(offers...) == 0
	}), nil
}

// filledElsewhere reports whether other members have all of these runs' slots Good.
func (b *Backfill) filledElsewhere(key ledger.Key, runs []ledger.Run) bool {
	if b.Elsewhere == nil {
		return false
	}
	theirs, err := b.Elsewhere([]ledger.Key{key}, runs[0].From, runs[len(runs)-1].To, false)
	return err == nil && !slices.ContainsFunc(runs, func(r ledger.Run) bool { return !history{runs: theirs[key]}.whole(r.From, r.To) })
}
