package transport

import (
	"sync/atomic"

	"github.com/steady-go/steady/internal/admit"
	"github.com/steady-go/steady/internal/breaker"
	"github.com/steady-go/steady/internal/keyed"
)

// A scope is one capacity, and the state that is kept under it for each host.
// It outlives the policy that made it, so that an update changes the capacity
// and forgets nothing.
type scope[K comparable, C any, V keyed.Value] struct {
	scopeID
	config atomic.Pointer[C]
	keyed.Store[K, V]
}

// A scopeID is zero for the top level's scope.
type scopeID struct {
	name  string // as the policy names it
	route string // a pattern of a route that has a capacity of its own
}

type (
	breakerScope = scope[string, breaker.Config, *breaker.Breaker]
	rateScope    = scope[string, admit.RateConfig, *admit.Rate]
	poolScope    = scope[string, admit.PoolConfig, *admit.Pool]
	quotaScope   = scope[quotaKey, admit.QuotaConfig, *quota]
)

// key returns the key of host's state. A named scope has one for all hosts.
func (id scopeID) key(host string) string {
	if id.name != "" {
		return ""
	}
	return host
}

func (id scopeID) label() string { return id.name + id.route }

func newScope[K comparable, C any, V keyed.Value](id scopeID, config C) *scope[K, C, V] {
	s := &scope[K, C, V]{scopeID: id}
	s.config.Store(&config)
	return s
}

// A scopeSet holds the scopes of one kind that a policy uses.
type scopeSet[K comparable, C any, V keyed.Value] struct {
	current, previous map[scopeID]*scope[K, C, V]
}

// successor returns an empty set that takes over s's scopes as they are asked for.
func (s scopeSet[K, C, V]) successor() scopeSet[K, C, V] {
	return scopeSet[K, C, V]{current: make(map[scopeID]*scope[K, C, V]), previous: s.current}
}

// owner returns the pattern that a route's own state goes by: the one that it has
// gone by so far, or else the first.
func (s scopeSet[K, C, V]) owner(match []string) string {
	for _, pattern := range match {
		if s.previous[scopeID{route: pattern}] != nil {
			return pattern
		}
	}
	return match[0]
}

// get returns the scope for id. The first to ask sets its config.
func (s scopeSet[K, C, V]) get(id scopeID, config C) *scope[K, C, V] {
	if s.current[id] == nil {
		if s.current[id] = s.previous[id]; s.current[id] == nil {
			s.current[id] = newScope[K, C, V](id, config)
		}
		s.current[id].config.Store(&config)
	}
	return s.current[id]
}

// settle calls changed for all state from before, so that its queue looks again.
func (s *scopeSet[K, C, V]) settle(changed func(V)) {
	for _, old := range s.previous {
		for _, v := range old.All() {
			changed(v)
		}
	}
	s.previous = nil
}
