package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/follow/summary"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// scope is what one report is about: its request, its time and its meters.
// The workers share it, and each changes only the meter that it has loaded.
type scope struct {
	Request
	book  *summary.Book
	names correction.Names
	// earlierNames has the earlier names of each device that was renamed.
	earlierNames map[ledger.Key][]string
	frame        frame
	// meters are the real series that affect the period, in order.
	meters   []*realMeter
	virtuals []*virtual
	// sharedOrigins has the site and input of each family, where all its series share them.
	sharedOrigins map[family]Series
	wiring        wiring
	// rowSpool is set once a plan has too many rows to hold.
	rowSpool *rowSpool
}

func newScope(b *summary.Book, q Request) (*scope, error) {
	attachExcerpts(b, q.Others)
	q.Calendar.Zone = cmp.Or(q.Zone, time.UTC)
	names := correction.List(q.Corrections).Names()
	all := listMeters(b, q)
	sc := &scope{
		Request:       q,
		book:          b,
		names:         names,
		earlierNames:  names.Earlier(),
		frame:         newFrame(q, all),
		sharedOrigins: sharedOrigins(all),
	}
	if q.MaxRows > 0 && sc.frame.minRows(q.By.Period) > int64(q.MaxRows) {
		return nil, ErrTooLong
	}

	for _, m := range all {
		m.inPeriod = m.affects(sc.frame.asked)
		if m.inPeriod {
			sc.meters = append(sc.meters, m)
		}
	}
	sc.wiring = newWiring(sc.meters, q, names)

	var err error
	sc.virtuals, err = newResolver(q, all, sc.earlierNames).resolveWanted()
	if err != nil {
		return nil, err
	}
	return sc, nil
}

func (sc *scope) timeOf(at int64) time.Time { return time.Unix(0, at).In(sc.Calendar.Zone) }

// addsUp reports whether any row is made of several meters.
func (sc *scope) addsUp() bool { return sc.GroupBy != "" || sc.Full || len(sc.virtuals) > 0 }

// allVirtuals returns the report's virtual meters and those that they are made of, each once.
func (sc *scope) allVirtuals() []*virtual {
	var all []*virtual
	seen := map[*virtual]bool{}
	for queue := slices.Clone(sc.virtuals); len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		if seen[v] {
			continue
		}
		seen[v] = true
		all = append(all, v)
		queue = slices.Concat(queue, v.add.virtuals, v.subtract.virtuals)
	}
	return all
}

// unmatched returns the meters that stand for names in virtual meters which match no device.
func (sc *scope) unmatched() []*realMeter {
	var unmatched []*realMeter
	for _, v := range sc.allVirtuals() {
		for _, m := range slices.Concat(v.add.meters, v.subtract.meters, v.per.meters) {
			if m.isUnmatched {
				unmatched = append(unmatched, m)
			}
		}
	}
	return unmatched
}
