package ledger

// CarryOver enters in a ledger the runs that an earlier one of the same store has in memory. After a repair of the
// file, they can be all that is left of each device's latest slots.
func CarryOver(earlier, into *Ledger) error {
	for _, d := range earlier.devices.all {
		for index := range len(d.patches) + 1 {
			for _, e := range d.patchAt(index).entries {
				if e.mix != nil {
					continue // It was only read, to be a neighbour.
				}
				for run := range e.run().Unfold() {
					if err := into.Put(d.key, run); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}
