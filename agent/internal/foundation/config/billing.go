package config

import (
	"slices"

	"github.com/rollcall-agent/rollcall/agent/internal/foundation/calendar"
	"github.com/rollcall-agent/rollcall/plugins/sdk"
)

// Billing is what a pipeline says about reports.
type Billing struct {
	Calendar      calendar.Calendar // without its Zone, which is the agent's
	Tariffs       []Tariff
	VirtualMeters []VirtualMeter
}

// LoadBilling reads only [calendar], [[shifts]], [[tariffs]] and
// [[virtual_meters]], so that a report needs no plugin.
func LoadBilling(path string) (Billing, Mistakes) {
	l := open(path)
	billing := l.billing()
	return billing, l.found()
}

func (l *loader) billing() Billing {
	return Billing{Calendar: l.calendar(), Tariffs: l.tariffs(), VirtualMeters: l.virtualMeters()}
}

// Doubts names what is probably not meant, given the pipeline's devices and inputs. These
// are no mistakes, since a meter that has left the pipeline still gets its last bill.
func (b Billing) Warnings(sources []*sdk.Source, inputs []*Input) (doubts []string) {
	for _, t := range b.Tariffs {
		for _, doubt := range t.doubts(sources, b) {
			// The tables of one name often have the same patterns.
			if !slices.Contains(doubts, doubt) {
				doubts = append(doubts, doubt)
			}
		}
	}
	disabled := map[string][]string{}
	for _, in := range inputs {
		for _, d := range in.Disabled {
			disabled[in.Name] = append(disabled[in.Name], d.Name)
		}
	}
	for _, v := range b.VirtualMeters {
		doubts = append(doubts, v.doubts(sources, disabled, b.VirtualMeters)...)
	}
	return append(doubts, excessShares(b.VirtualMeters)...)
}

// withVirtualMeters returns all that a tariff can price.
func (b Billing) withVirtualMeters(sources []*sdk.Source) []*sdk.Source {
	sources = slices.Clone(sources)
	for _, v := range b.VirtualMeters {
		sources = append(sources, &sdk.Source{
			Input:  v.Input,
			Device: v.Name,
			Points: []sdk.Point{{Name: v.Point, Counter: true}},
		})
	}
	return sources
}
