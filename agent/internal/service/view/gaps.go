package view

import (
	"cmp"
	"context"
	"errors"

	"github.com/rollcall-agent/rollcall/agent/internal/feature/answer/gaps"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store"
	"github.com/rollcall-agent/rollcall/agent/internal/foundation/store/ledger"
)

// Gaps returns completeness, and each gap with its reason.
func (a Local) Gaps(ctx context.Context, query Query) (gaps.Report, error) {
	asked, err := a.question(query)
	if err != nil {
		return gaps.Report{}, err
	}
	return a.gaps(ctx, asked, query.From == "", Part{})
}

// Gaps implements [Source]. A slot is a gap only if no member has it Good.
func (f Fleet) Gaps(ctx context.Context, query Query) (gaps.Report, error) {
	asked, err := f.Local.question(query)
	if err != nil {
		return gaps.Report{}, err
	}
	others, absent := f.gather(ctx, CallTracks, asked)
	found, err := f.Local.gaps(ctx, asked, query.From == "", others)
	if found.Devices == nil {
		return found, unless(err, absent)
	}
	found.Unreachable = absent
	return found, err
}

func (a Local) gaps(ctx context.Context, asked Question, fromFirst bool, others Part) (found gaps.Report, err error) {
	agent := a.agentState(ctx)
	err = a.Read(func(reader *store.Reader) error {
		c, err := a.counting(agent, reader, asked, others)
		if err == nil {
			err = c.addOutlooks(reader, a.Settings())
		}
		if err != nil {
			return err
		}
		err = reader.Readings.Ledger(func(l *ledger.Ledger) error {
			names, err := namesIn(reader, l, withEarlierNames(asked.Selection, c.corrections), asked.Points)
			names = names.with(others.Names).withNewNames(asked.Selection, c.corrections)
			if err = cmp.Or(err, names.check(asked.Selection, asked.Points)); err != nil {
				return err
			}
			l, tracks, err := c.sources(l)
			if err != nil {
				return err
			}
			whole, err := gaps.Compute(l, tracks, gaps.Query{Query: c.Query, FromFirst: fromFirst})
			if err == nil {
				found = whole
			}
			return err
		})
		return errors.Join(err, c.lost)
	})
	return found, err
}
