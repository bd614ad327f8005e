package mongodb

import "cmp"

// lineage is an sdk.Lineage as a document holds it.
type lineage struct {
	StoreID    string `bson:"store_id,omitempty"`
	Generation int64  `bson:"store_generation,omitempty"`
}

// version identifies one reading of a slot, so that the newer of two can be chosen.
type version struct {
	lineage  lineage
	revision int
}

// compare returns a positive number if v is newer than other, a negative one if it is older, and otherwise 0. A store
// that is restored from a backup reuses revision numbers, so within one store the generation decides first, and then
// the revision. Between different or unknown stores, only the revision counts.
func (v version) compare(other version) int {
	byRevision := cmp.Compare(v.revision, other.revision)
	if v.lineage.StoreID == "" || v.lineage.StoreID != other.lineage.StoreID {
		return byRevision
	}
	return cmp.Or(cmp.Compare(v.lineage.Generation, other.lineage.Generation), byRevision)
}
