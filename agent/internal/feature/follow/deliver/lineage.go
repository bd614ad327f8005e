package deliver

import "github.com/rollcall-agent/rollcall/plugins/sdk"

// LineageSetter is an [Output] that passes the lineage of each batch on to its plugin.
type LineageSetter interface {
	// SetLineage applies to the writes that follow.
	SetLineage(sdk.Lineage)
}

// setLineage must be called with d.sending held.
func (d *Delivery) setLineage(lineage sdk.Lineage) {
	if output, ok := d.Output.(LineageSetter); ok {
		output.SetLineage(lineage)
	}
}
