package mailbox

// InMemory returns how many notifications are in the pages that are in memory.
func (b *Box) InMemory() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.memory.entries
}
