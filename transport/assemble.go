package transport

import (
	"sync/atomic"

	"github.com/steady-go/steady/internal/admit"
	"github.com/steady-go/steady/internal/breaker"
	"github.com/steady-go/steady/internal/route"
	"github.com/steady-go/steady/policy"
)

// An assembly is one policy made into stages, with the state that they share.
type assembly struct {
	segment
	router router
	top    *policy.Settings

	current  *atomic.Pointer[assembly] // the Transport's
	replaced atomic.Bool               // current has moved on

	budgets    map[string]*budgets // by the route that has its own, or ""
	breakers   scopeSet[string, breaker.Config, *breaker.Breaker]
	pools      scopeSet[string, admit.PoolConfig, *admit.Pool]
	hostRates  scopeSet[string, admit.RateConfig, *admit.Rate]
	routeRates scopeSet[string, admit.RateConfig, *admit.Rate]
	quotas     scopeSet[quotaKey, admit.QuotaConfig, *quota]
}

// assemble builds the stages for a resolved policy, on the state of the current
// assembly, and puts them in its place.
func assemble(s segment, resolved []policy.Resolved, current *atomic.Pointer[assembly]) {
	old := current.Load()
	a := &assembly{
		segment:    s,
		current:    current,
		top:        &resolved[0].Settings,
		budgets:    make(map[string]*budgets),
		breakers:   old.breakers.successor(),
		pools:      old.pools.successor(),
		hostRates:  old.hostRates.successor(),
		routeRates: old.routeRates.successor(),
		quotas:     old.quotas.successor(),
	}
	a.head = &a.router
	a.router.rest = a.branch([]string{""}, a.top, old)
	for i := 1; i < len(resolved); i++ {
		r := &resolved[i]
		shared := a.branch(r.Match, &r.Settings, old)
		for _, text := range r.Match {
			pattern, _ := route.Parse(text) // Resolve has checked it
			b := shared
			b.pattern = text
			a.router.table.Add(pattern, &b)
		}
	}

	current.Store(a)
	old.replaced.Store(true)
	a.breakers.previous = nil // calls in flight keep a dropped breaker as it is
	a.pools.settle((*admit.Pool).Wake)
	a.hostRates.settle((*admit.Rate).Wake)
	a.routeRates.settle((*admit.Rate).Wake)
	a.quotas.settle((*quota).Wake)
}

// branch returns the stages of one route, or of the top level if its pattern is "".
func (a *assembly) branch(match []string, s *policy.Settings, old *assembly) branch {
	route := match[0] // a rate goes by this alone, since every process must give it one name
	var next stage = a.wire
	limits := &limitStage{a.rates(route, s.RateLimit), a.slots(a.pools.owner(match), s.Concurrency), next, a}
	if limits.rates != nil || limits.slots != nil {
		next = limits
	}
	if b, top := s.Breaker, a.top.Breaker; !isOff(b) {
		id := scopeFor(a.breakers.owner(match), b.Scope, top.Scope, breakerConfig(b) != breakerConfig(top))
		next = &breakerStage{a.breakers.get(id, breakerConfig(b)), span(b.OutageWait), next}
	}

	// Retry and timeout are there even when off, for a request's context to turn on.
	owner := ""
	if s.Retry.Budget != a.top.Retry.Budget {
		owner = route
	}
	if a.budgets[owner] == nil {
		if a.budgets[owner] = old.budgets[owner]; a.budgets[owner] == nil {
			a.budgets[owner] = new(budgets)
		}
	}
	next = &retryStage{s.Retry, a.budgets[owner], next}
	if s.IdempotencyKey {
		next = keyStage{next}
	}
	return branch{head: &timeoutStage{s.Timeout, next}, settings: s, limits: limits}
}

// scopeFor says whose state a route uses: a scope's that it names, its own if it
// has its own capacity, and otherwise the top level's.
func scopeFor(route, name, topName string, ownCapacity bool) scopeID {
	switch {
	case name != "" && name != topName:
		return scopeID{name: name}
	case ownCapacity || name != topName:
		return scopeID{route: route}
	default:
		return scopeID{name: topName}
	}
}

func (a *assembly) slots(route string, n policy.Concurrency) *slots {
	if isOff(n) {
		return nil
	}
	top := a.top.Concurrency
	id := scopeFor(route, n.Scope, top.Scope, n.Max != top.Max)
	config := poolConfig(n)
	config.OfRoute = id != scopeID{name: top.Scope}
	return &slots{a.pools.get(id, config), count(n.MaxQueue)}
}

func (a *assembly) rates(route string, l policy.RateLimit) *rates {
	if isOff(l) {
		return nil
	}
	top := a.top.RateLimit
	r := &rates{RateLimit: l}
	if top.Rate > 0 {
		r.host = a.hostRates.get(scopeID{name: top.Scope}, rateConfig(top))
	}
	if id := scopeFor(route, l.Scope, top.Scope, rateConfig(l) != rateConfig(top)); l.Rate > 0 && id != (scopeID{name: top.Scope}) {
		r.route = a.routeRates.get(id, rateConfig(l))
	}
	if l.Learn || l.Assume > 0 {
		id := scopeID{name: l.Scope}
		if l.Scope == "" && l.Assume != top.Assume {
			id.route = route
		}
		r.quotas = a.quotas.get(id, admit.QuotaConfig{Assume: l.Assume, Shared: a.limiter != nil})
	}
	return r
}
