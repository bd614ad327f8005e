package sdk

// Lineage says which store a batch of readings comes from, and from which part
// of that store's history. It is zero if that is not known.
//
// A store that is restored from a backup uses revision numbers again. An output
// that compares a reading with the one that it has should keep the lineage too:
// of two readings from one store the higher Generation is the newer, and
// revisions decide only within a generation and between stores.
type Lineage struct {
	// StoreID is the same for a store and for its backups.
	StoreID string
	// Generation rises each time the store is opened.
	Generation int64
}
