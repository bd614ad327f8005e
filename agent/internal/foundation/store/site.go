package store

// SetSite changes the site that the store's own events name.
func (s *Store) SetSite(site string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.site = site
}

func (s *Store) currentSite() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.site
}
