package alert

import (
	"errors"
	"time"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/completeness"
	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/correction"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/config"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

const (
	// measuresInWindow is how often completeness is taken in one window, while it is not faultless.
	measuresInWindow = 60
	// faultlessPause is how often it is taken otherwise, since an import or a correction can lower it with no failed poll.
	faultlessPause = 10 * time.Minute
	// correctionsPause is how often the corrections are read.
	correctionsPause = time.Minute
)

// measure takes completeness from the ledger, so that it knows of restarts and of backfill.
func (r *roll) measure(s *store.Store, now time.Time) error {
	due := r.unmeasured(now)
	if len(due) == 0 {
		return nil
	}
	// Damage to the corrections must not silence the alert, so it goes on with those that it has.
	failure := r.readCorrections(s, now)
	for _, m := range due {
		q := completeness.Query{From: now.Add(-m.window), To: now, Now: now, Corrections: r.corrections}
		var slots *completeness.Slots
		err := s.Ledger(func(l *ledger.Ledger) (err error) {
			slots, err = q.Of(l, q.Corrections.NameAt(ledger.KeyOf(m.device.source), now))
			return err
		})
		if err != nil {
			return err
		}
		r.measured(m, slots.Count("", q.From, q.To), now)
	}
	return failure
}

func (r *roll) readCorrections(s *store.Store, now time.Time) error {
	if now.Sub(r.correctionsRead).Abs() < correctionsPause {
		return nil
	}
	r.correctionsRead = now
	reader := s.Reader()
	defer reader.Close()
	list, err := correction.Load(reader)
	if _, lost := errors.AsType[correction.Lost](err); err != nil && !lost {
		return err
	}
	r.corrections = completeness.CorrectionsOf(list)
	return nil
}

type measurement struct {
	*watch
	device    *device
	window    time.Duration
	blemishes uint64 // the device's, before the ledger was asked
}

func (r *roll) unmeasured(now time.Time) (due []measurement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.measurements {
		pause := faultlessPause
		if m.blemished {
			pause = min(m.window/measuresInWindow, time.Minute)
		}
		if now.Sub(m.measured).Abs() >= pause {
			m.blemishes = m.device.blemishes
			due = append(due, m)
		}
	}
	return due
}

func (r *roll) measured(m measurement, count completeness.Count, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := m.watch
	d := m.device
	elapsed := now.Sub(w.measured).Abs()
	missing := count.Expected - count.Good
	w.measured = now
	w.blemished = missing > 0 || d.blemishes != m.blemishes
	// A new device's first failures are most of its slots. It is judged once they are too many for a whole window too.
	whole := max(count.Expected, int64(m.window/d.source.Interval))
	tooEarly := float64(whole-missing)/float64(whole) >= w.Below
	share, known := count.Share()
	if !known || !w.firing && (tooEarly || d.unreachable()) {
		w.broken = false
		return
	}
	w.step(r.board, d, share, now, elapsed)
}

func (d *device) measurements() (list []measurement) {
	for _, w := range d.watches {
		if w.Kind == config.Completeness {
			w.blemished = true
			list = append(list, measurement{watch: w, device: d, window: w.Window})
		}
	}
	return list
}
