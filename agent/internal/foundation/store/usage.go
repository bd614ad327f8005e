package store

// Usage is what one series takes on disk, and may take.
type Usage struct {
	Bytes   int64 `json:"bytes"`
	Limit   int64 `json:"limit_bytes"`
	Records int64 `json:"records"`
}

// Usage measures readings or blocks. It leaves out write-ahead logs, which do not grow with time.
func (s *Store) Usage(series Series) (Usage, error) {
	u, r := Usage{Limit: s.share(series)}, s.Reader()
	defer r.Close()
	for _, e := range r.entries(series) {
		if e.Open {
			if err := r.inSegment(e.name, func(s *segment, _ entry) error {
				return s.db.QueryRow("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").Scan(&e.Bytes)
			}); err != nil {
				return u, err
			}
		}
		u.Bytes = u.Bytes + e.Bytes
		u.Records = u.Records + e.Count
	}
	return u, nil
}
