// Package keyed keeps state for each host, and drops what has gone idle.
package keyed

import (
	"iter"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// minSweep is the size below which a store is not worth sweeping.
const minSweep = 512

// A Value can say that forgetting it would do no harm.
type Value interface {
	Idle(now time.Time) bool
}

// A Store maps keys to values. It has no goroutine: an insertion that finds it half
// as large again sweeps it, so sweeping costs a constant per insertion. A sweep
// keeps what is in use, what is not idle, and what was asked for again since the
// last sweep. The zero value is empty.
type Store[K comparable, V Value] struct {
	mu      sync.RWMutex
	refs    map[K]*Ref[V]
	sweepAt int
}

// A Ref keeps its value in the store until it is released.
type Ref[V Value] struct {
	Value  V
	users  atomic.Int32
	reused atomic.Bool
}

// Release undoes one [Store.Acquire].
func (r *Ref[V]) Release() { r.users.Add(-1) }

// Acquire returns the value for key, which create makes if there is none.
func (s *Store[K, V]) Acquire(key K, create func() V) *Ref[V] {
	s.mu.RLock()
	r := s.refs[key]
	if r != nil {
		r.users.Add(1)
	}
	s.mu.RUnlock()
	if r == nil {
		return s.insert(key, create)
	}
	if !r.reused.Load() {
		r.reused.Store(true)
	}
	return r
}

func (s *Store[K, V]) insert(key K, create func() V) *Ref[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.refs[key]
	if r == nil {
		if len(s.refs) >= s.sweepAt {
			s.sweep()
		}
		r = &Ref[V]{Value: create()}
		s.refs[key] = r
	}
	r.users.Add(1)
	return r
}

// sweep builds a new map, since a map never gives back its buckets.
func (s *Store[K, V]) sweep() {
	now := time.Now()
	kept := make(map[K]*Ref[V])
	for key, r := range s.refs {
		if r.reused.Swap(false) || r.users.Load() > 0 || !r.Value.Idle(now) {
			kept[key] = r
		}
	}
	s.refs, s.sweepAt = kept, max(minSweep, len(kept)*3/2)
}

// All yields what the store holds now. The store is not locked meanwhile.
func (s *Store[K, V]) All() iter.Seq2[K, V] {
	s.mu.RLock()
	refs := maps.Clone(s.refs)
	s.mu.RUnlock()
	return func(yield func(K, V) bool) {
		for key, r := range refs {
			if !yield(key, r.Value) {
				return
			}
		}
	}
}
