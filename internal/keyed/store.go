// Package keyed keeps state for each host, and drops what has gone idle.
package keyed

import (
	"iter"
	"maps"
	"math"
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
	refs    map[K]*entry[K, V]
	sweepAt int
	// recent is the last entry to be asked for a second time. Most programs call
	// one host, and it spares them the lock and the hash.
	recent atomic.Pointer[entry[K, V]]
}

type entry[K comparable, V Value] struct {
	key K
	Ref[V]
}

// dropped is the count of users of an entry that a sweep has dropped. It stays
// negative however many callers come upon the entry afterwards.
const dropped = math.MinInt64 / 2

// A Ref keeps its value in the store until it is released.
type Ref[V Value] struct {
	Value  V
	users  atomic.Int64
	reused atomic.Bool
}

// Release undoes one [Store.Acquire].
func (r *Ref[V]) Release() { r.users.Add(-1) }

// Acquire returns the value for key, which create makes if there is none.
func (s *Store[K, V]) Acquire(key K, create func() V) *Ref[V] {
	e := s.recent.Load()
	if e == nil || e.key != key || e.users.Add(1) < 0 {
		if e = s.find(key); e == nil {
			return &s.insert(key, create).Ref
		}
	}
	if !e.reused.Load() {
		e.reused.Store(true)
		s.recent.Store(e)
	}
	return &e.Ref
}

func (s *Store[K, V]) find(key K) *entry[K, V] {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := s.refs[key]
	if e != nil {
		e.users.Add(1)
	}
	return e
}

func (s *Store[K, V]) insert(key K, create func() V) *entry[K, V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.refs[key]
	if e == nil {
		if len(s.refs) >= s.sweepAt {
			s.sweep()
		}
		e = &entry[K, V]{key: key, Ref: Ref[V]{Value: create()}}
		s.refs[key] = e
	}
	e.users.Add(1)
	return e
}

// sweep builds a new map, since a map never gives back its buckets.
func (s *Store[K, V]) sweep() {
	now := time.Now()
	s.recent.Store(nil)
	kept := make(map[K]*entry[K, V])
	for key, e := range s.refs {
		if e.reused.Swap(false) || !e.drop(now) {
			kept[key] = e
		}
	}
	s.refs, s.sweepAt = kept, max(minSweep, len(kept)*3/2)
}

// drop reports whether the entry is unused and idle, and if so bars new users.
// They are barred first, so that none can come and go while it is judged.
func (e *entry[K, V]) drop(now time.Time) bool {
	if !e.users.CompareAndSwap(0, dropped) {
		return false
	}
	if e.Value.Idle(now) {
		return true
	}
	e.users.Store(0)
	return false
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
