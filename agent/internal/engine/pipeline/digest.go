package pipeline

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// inputsDigestBytes is enough to tell a few pipelines apart, and short enough to show.
const inputsDigestBytes = 6

// digestInputs returns a hash of every setting that affects a polled value, whatever their order, so that agents can
// tell whether they poll alike. It leaves out streams, which a fleet does not share.
func (p *Pipeline) digestInputs() string {
	var digests []string
	for _, in := range p.Config.Inputs {
		digestWith := func(settings string) string {
			return digest(in.Type, in.Name, in.Interval, in.Offset, in.Timeout, in.Refresh, in.DemoteAfter, settings)
		}
		shared := digestWith(p.Config.PortableFingerprint(in.Settings))
		sharedByPinned := digestWith(p.Config.PortableValues(in.Settings))
		for _, d := range in.Devices {
			if d.Member != "" {
				// Only the device's member need have the files that its settings name.
				pinned := digest(sharedByPinned, d.Name, d.Tags, p.Config.PortableValues(d.Settings), d.Member)
				digests = append(digests, pinned+d.MeterFingerprint())
				continue
			}
			digests = append(digests, digest(shared, d.Name, d.Tags, p.Config.PortableFingerprint(d.Settings))+d.MeterFingerprint())
		}
	}
	slices.Sort(digests)
	sum := sha256.Sum256(fmt.Append(nil, digests))
	return hex.EncodeToString(sum[:inputsDigestBytes])
}

// digest returns a hash of some values, for comparing them.
func digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return string(sum[:])
}
