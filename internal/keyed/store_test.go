package keyed_test

import (
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steady-go/steady/internal/keyed"
)

// state is idle while nobody has marked it busy.
type state struct {
	busy   atomic.Bool
	judged func()
}

func (s *state) Idle(time.Time) bool {
	if s.judged != nil {
		s.judged()
	}
	return !s.busy.Load()
}

func newState() *state { return new(state) }

// A store uses negative keys for passers-by.
type store struct {
	keyed.Store[int, *state]
	passed int
}

func (s *store) visit(key int) *state {
	ref := s.Acquire(key, newState)
	defer ref.Release()
	return ref.Value
}

// sweep adds enough keys for several sweeps.
func (s *store) sweep() {
	for range 2000 {
		s.passed--
		s.visit(s.passed)
	}
}

func (s *store) holds(key int) *state { return maps.Collect(s.All())[key] }

func TestKeysAskedForInTurnKeepTheirOwnValues(t *testing.T) {
	var s store
	values := []*state{s.visit(0), s.visit(1)}
	for _, key := range []int{0, 0, 1, 0, 1, 1, 0} {
		if s.visit(key) != values[key] || values[0] == values[1] {
			t.Fatalf("key %d has another's value", key)
		}
	}
}

func TestKeyInConstantUseIsKeptWhileHeldOrBusyAndThenForgotten(t *testing.T) {
	var s store
	first := s.visit(0)
	s.visit(0)
	ref := s.Acquire(0, newState)
	if s.sweep(); s.holds(0) != first {
		t.Fatal("dropped while held")
	}
	first.busy.Store(true)
	ref.Release()
	if s.sweep(); s.visit(0) != first {
		t.Fatal("dropped while busy")
	}
	first.busy.Store(false)
	if s.sweep(); s.holds(0) != nil {
		t.Fatal("kept while idle")
	}
	if next := s.visit(0); next == first || s.holds(0) != next {
		t.Error("the dropped value came back")
	}
}

func TestValueThatASweepSparedCanStillBeHeld(t *testing.T) {
	var s store
	value := s.visit(0)
	value.busy.Store(true)
	s.sweep()
	value.busy.Store(false)
	value.judged = func() { t.Error("judged while held") }
	ref := s.Acquire(0, newState)
	defer ref.Release()
	if s.sweep(); s.holds(0) != value {
		t.Error("dropped while held")
	}
}

func TestHoldersOfOneKeyShareOneValueThroughSweeps(t *testing.T) {
	var s store
	var swept atomic.Bool
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for key := 0; !swept.Load(); key = (key + 1) % 300 {
				s.visit(key)
				ref := s.Acquire(key, newState)
				runtime.Gosched()
				if s.visit(key) != ref.Value {
					t.Errorf("key %d has two values at once", key)
				}
				ref.Release()
			}
		})
	}
	for range 10 {
		s.sweep()
	}
	swept.Store(true)
	callers.Wait()
}
