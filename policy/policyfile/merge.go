package policyfile

import (
	"fmt"
	"slices"

	"github.com/steady-go/steady/internal/route"
	"github.com/steady-go/steady/policy"
)

// over lays f over base. It also returns the block behind each route that the
// file has a part in, by the name that a policy.FieldError gives that route.
func (f file) over(base policy.Policy) (policy.Policy, map[string]*block) {
	p := base
	p.Retry.Statuses = slices.Clone(base.Retry.Statuses)
	f.top.edit(&p.Settings)

	m := merger{owners: map[string]*block{}, merged: map[string]bool{}, origins: map[string]*block{}}
	for _, fr := range f.routes {
		for _, pattern := range fr.patterns {
			m.owners[pattern.key] = fr.block
		}
	}
	for _, r := range base.Routes {
		r.Override = keepOff(r.Override, base.Settings, p.Settings)
		m.split(r)
	}
	for _, fr := range f.routes {
		var fresh []string
		for _, pattern := range fr.patterns {
			if !m.merged[pattern.key] {
				fresh = append(fresh, pattern.text)
			}
		}
		// A route with no valid pattern goes in too, to have its settings checked.
		if len(fresh) > 0 || len(fr.patterns) == 0 {
			m.add(policy.Route{Match: fresh}, fr.block)
		}
	}
	p.Routes = m.routes
	return p, m.origins
}

type merger struct {
	owners  map[string]*block // the file's route for each pattern key
	merged  map[string]bool   // the keys that the base has too
	routes  []policy.Route
	origins map[string]*block
}

// split adds a route of the base, in one part for each of the file's routes
// that names some of its patterns, and one for the patterns that none names.
func (m *merger) split(r policy.Route) {
	if len(r.Match) == 0 {
		m.add(r, nil) // for Resolve to refuse
	}
	var order []*block
	parts := make(map[*block][]string)
	for _, text := range r.Match {
		var owner *block
		if pattern, err := route.Parse(text); err == nil {
			key := pattern.Key()
			owner, m.merged[key] = m.owners[key], true
		}
		if parts[owner] == nil {
			order = append(order, owner)
		}
		parts[owner] = append(parts[owner], text)
	}
	for _, owner := range order {
		r.Match = parts[owner]
		m.add(r, owner)
	}
}

// add appends r, with the fields of b, if any, laid over its Override.
func (m *merger) add(r policy.Route, b *block) {
	if b != nil {
		name := fmt.Sprintf("#%d", len(m.routes)+1)
		if len(r.Match) > 0 {
			name = r.Match[0]
		}
		m.origins[name] = b
		r.Override = then(r.Override, b.edit)
	}
	m.routes = append(m.routes, r)
}

func then(first, second func(*policy.Settings)) func(*policy.Settings) {
	if first == nil {
		return second
	}
	return func(s *policy.Settings) {
		first(s)
		second(s)
	}
}

// keepOff stops a base's Override from turning a section that the file turned
// off back on, merely by naming its scope. Presets do that for every endpoint.
func keepOff(override func(*policy.Settings), before, after policy.Settings) func(*policy.Settings) {
	if override == nil {
		return nil
	}
	if !isOff(before.Breaker) && isOff(after.Breaker) {
		override = then(override, func(s *policy.Settings) { dropLoneScope(&s.Breaker, &s.Breaker.Scope) })
	}
	if !isOff(before.RateLimit) && isOff(after.RateLimit) {
		override = then(override, func(s *policy.Settings) { dropLoneScope(&s.RateLimit, &s.RateLimit.Scope) })
	}
	if !isOff(before.Concurrency) && isOff(after.Concurrency) {
		override = then(override, func(s *policy.Settings) { dropLoneScope(&s.Concurrency, &s.Concurrency.Scope) })
	}
	return override
}

// dropLoneScope empties scope, a field of section, if nothing else there is set.
func dropLoneScope[S any](section *S, scope *string) {
	name := *scope
	if *scope = ""; !isOff(*section) {
		*scope = name
	}
}
