package mongodb

import "cmp"

// lineage is an sdk.Lineage as a document holds it.
type lineage struct {
	StoreID    string `bson:"store_id,omitempty"`
	Generation int64  `bson:"store_generation,omitempty"`
}

// version tells which of two readings of a slot is the newer.
type version struct {
	lineage  lineage
	revision int
}

// compare puts one store's generations before its revisions, which it uses again after a restore.
func (v version) compare(other version) int {
	byRevision := cmp.Compare(v.revision, other.revision)
	if v.lineage.StoreID == "" || v.lineage.StoreID != other.lineage.StoreID {
		return byRevision
	}
	return cmp.Or(cmp.Compare(v.lineage.Generation, other.lineage.Generation), byRevision)
}
