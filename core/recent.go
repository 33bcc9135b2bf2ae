package core

// Recent is a map that forgets, for knowing copies and echoes in bounded memory. It is not safe for
// concurrent use.
type Recent[K comparable, V any] struct {
	window       int
	newer, older map[K]V
}

// NewRecent returns an empty map that keeps what the latest window calls of Put gave it, and at most twice
// as many entries.
func NewRecent[K comparable, V any](window int) *Recent[K, V] { return &Recent[K, V]{window: window} }

// Get returns the value under a key, and whether that is remembered.
func (r *Recent[K, V]) Get(key K) (V, bool) {
	if v, ok := r.newer[key]; ok {
		return v, true
	}
	v, ok := r.older[key]
	return v, ok
}

// Put sets the value under a key.
func (r *Recent[K, V]) Put(key K, v V) {
	if r.newer == nil || len(r.newer) >= r.window {
		r.older, r.newer = r.newer, map[K]V{}
	}
	r.newer[key] = v
}

// Delete forgets a key.
func (r *Recent[K, V]) Delete(key K) {
	delete(r.newer, key)
	delete(r.older, key)
}

// Clear forgets every key.
func (r *Recent[K, V]) Clear() { r.newer, r.older = nil, nil }
