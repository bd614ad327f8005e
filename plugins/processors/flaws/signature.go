package flaws

import "github.com/rollcall-agent/rollcall/plugins/sdk/findings"

// signatureRecorder passes a channel's cells on to a finder, and reports their signature, by which runs are
// aligned.
type signatureRecorder struct {
	finder
	meter  *findings.SignatureMeter
	report *report
}

func newSignatureRecorder(g grid, next finder, r *report) *signatureRecorder {
	axis := g.run.Axis
	firstCentre := axis.Start + axis.Step*float64(g.cellSamples-1)/2
	return &signatureRecorder{
		finder: next,
		meter:  findings.NewSignatureMeter(g.Name, firstCentre, axis.Step*float64(g.cellSamples)),
		report: r,
	}
}

func (s *signatureRecorder) push(c cell) {
	s.finder.push(c)
	s.add(s.meter.Add(c.value))
}

func (s *signatureRecorder) restart(next int64) {
	s.finder.restart(next)
	s.add(s.meter.Flush(next))
}

func (s *signatureRecorder) add(parts []findings.Signature) {
	for _, part := range parts {
		s.report.add(part.Finding())
	}
}
