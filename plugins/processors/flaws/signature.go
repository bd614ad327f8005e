package flaws

import "github.com/rollcall-agent/rollcall/plugins/sdk/findings"

// signer reports the signature of a channel's cells, by which runs are aligned, on their way to a finder.
type signer struct {
	finder
	meter  *findings.SignatureMeter
	report *report
}

func newSigner(g grid, next finder, r *report) *signer {
	axis := g.run.Axis
	firstCentre := axis.Start + axis.Step*float64(g.samples-1)/2
	return &signer{
		finder: next,
		meter:  findings.NewSignatureMeter(g.Name, firstCentre, axis.Step*float64(g.samples)),
		report: r,
	}
}

func (s *signer) push(c cell) {
	s.finder.push(c)
	s.add(s.meter.Add(c.value))
}

func (s *signer) restart(next int64) {
	s.finder.restart(next)
	s.add(s.meter.Flush(next))
}

func (s *signer) add(parts []findings.Signature) {
	for _, part := range parts {
		s.report.add(part.Finding())
	}
}
