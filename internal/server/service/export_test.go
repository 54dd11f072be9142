package service

// Pages is how many pages the poll has to read.
func (p *Poll) Pages() int { return len(p.steps.wanted) }

// CachedBytes is how much the engine's cache of blobs holds.
func (s *Service) CachedBytes() int {
	s.blobs.mu.Lock()
	defer s.blobs.mu.Unlock()
	return s.blobs.bytes
}
