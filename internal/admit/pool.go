package admit

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// PoolConfig is a pool's size.
type PoolConfig struct {
	// Max is the number of slots. Zero: it follows the rate limit.
	Max int
	// OfRoute says that the pool is not the host's, so a route's rate counts too.
	OfRoute bool
}

// A Pool counts the attempts in flight.
type Pool struct {
	config *atomic.Pointer[PoolConfig]

	mu      sync.Mutex
	line    line
	lanes   lanes
	waiting int
	inUse   int
	size    int // as the latest caller saw it
}

// NewPool returns a pool that follows config as it changes.
func NewPool(config *atomic.Pointer[PoolConfig]) *Pool { return &Pool{config: config} }

// Release frees the slot that [Request.Wait] took.
func (p *Pool) Release() {
	p.mu.Lock()
	p.inUse--
	p.line.wakeHead()
	p.mu.Unlock()
}

// Wake has waiting callers look at a changed config.
func (p *Pool) Wake() {
	p.mu.Lock()
	p.line.wakeHead()
	p.mu.Unlock()
}

// PoolStatus is a pool at one moment. Max is zero while there is no bound.
type PoolStatus struct{ Max, InUse, Waiting int }

// Status returns the pool's present state.
func (p *Pool) Status() PoolStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := PoolStatus{Max: p.config.Load().Max, InUse: p.inUse, Waiting: p.waiting}
	if s.Max == 0 {
		s.Max = p.size
	}
	if s.Max == math.MaxInt {
		s.Max = 0
	}
	return s
}

// Idle is always true: a pool knows nothing once its users have gone.
func (p *Pool) Idle(time.Time) bool { return true }
