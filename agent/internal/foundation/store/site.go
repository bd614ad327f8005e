package store

// SetSite changes the site of the store's own events, and of alerts.
func (s *Store) SetSite(site string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Options.Site = site
}

// Site returns the site that the agent has now.
func (s *Store) Site() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Options.Site
}
