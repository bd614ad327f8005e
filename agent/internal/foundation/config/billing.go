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
	doc := openDocument(path)
	billing := readBilling(doc, nil)
	return billing, doc.finalMistakes()
}

// readBilling takes the inputs, if they are known, so that no virtual meter has a device's name.
func readBilling(doc *document, inputs []*Input) Billing {
	return Billing{
		Calendar:      readCalendar(doc),
		Tariffs:       readTariffs(doc),
		VirtualMeters: readVirtualMeters(doc, inputs),
	}
}

// withVirtualMeters returns the sources plus one for each virtual meter, which together are all that a tariff can
// price.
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
