package policyfile

import (
	"cmp"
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

	m := merger{owners: map[string]*block{}, bases: map[string]*policy.Route{}, origins: map[string]*block{}}
	for _, fr := range f.routes {
		for _, pattern := range fr.patterns {
			m.owners[pattern.key] = fr.block
		}
	}
	for _, r := range base.Routes {
		r.Override = keepOff(r.Override, base.Settings, p.Settings)
		m.split(&r)
	}
	for _, fr := range f.routes {
		m.addNew(fr)
	}
	p.Routes = m.finish(p.Settings)
	return p, m.origins
}

type merger struct {
	owners  map[string]*block        // the file's route for each pattern key
	bases   map[string]*policy.Route // the base's
	parts   []part
	origins map[string]*block
}

// A part is a route of the result: some patterns with the base's Override for
// them, and the file's route to lay over that. Either may be nil.
type part struct {
	policy.Route
	own *block
}

// split adds a route of the base, in one part for each of the file's routes
// that names some of its patterns, and one for the patterns that none names.
func (m *merger) split(r *policy.Route) {
	if len(r.Match) == 0 {
		m.parts = append(m.parts, part{Route: *r}) // for Resolve to refuse
	}
	var groups grouping[*block]
	for _, text := range r.Match {
		var owner *block
		if pattern, err := route.Parse(text); err == nil {
			key := pattern.Key()
			owner, m.bases[key] = m.owners[key], r
		}
		groups.add(owner, text)
	}
	for _, owner := range groups.order {
		m.parts = append(m.parts, part{policy.Route{Match: groups.patterns[owner], Override: r.Override}, owner})
	}
}

// addNew adds the patterns of fr that the base lacks. One that only adds a method
// or a host to a pattern of the base starts from that route: it takes over its
// requests, and must not cost them the settings that a preset gave them.
func (m *merger) addNew(fr fileRoute) {
	if len(fr.patterns) == 0 {
		m.parts = append(m.parts, part{own: fr.block}) // to have its settings checked
	}
	var groups grouping[*policy.Route]
	for _, pattern := range fr.patterns {
		if m.bases[pattern.key] != nil {
			continue
		}
		var wider *policy.Route
		for _, key := range pattern.WiderKeys() {
			wider = cmp.Or(wider, m.bases[key])
		}
		groups.add(wider, pattern.text)
	}
	for _, wider := range groups.order {
		r := policy.Route{Match: groups.patterns[wider]}
		if wider != nil {
			r.Override = wider.Override
		}
		m.parts = append(m.parts, part{r, fr.block})
	}
}

// A grouping sorts patterns by a key, and keeps the keys in the order first seen.
type grouping[K comparable] struct {
	order    []K
	patterns map[K][]string
}

func (g *grouping[K]) add(key K, pattern string) {
	if g.patterns == nil {
		g.patterns = make(map[K][]string)
	}
	if g.patterns[key] == nil {
		g.order = append(g.order, key)
	}
	g.patterns[key] = append(g.patterns[key], pattern)
}

// finish lays each part's block over its Override.
func (m *merger) finish(top policy.Settings) []policy.Route {
	leaveSharedScopes(top, m.parts)
	var routes []policy.Route
	for i, p := range m.parts {
		if p.own != nil {
			name := fmt.Sprintf("#%d", i+1)
			if len(p.Match) > 0 {
				name = p.Match[0]
			}
			m.origins[name] = p.own
			p.Override = then(p.Override, p.own.edit)
		}
		routes = append(routes, p.Route)
	}
	return routes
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
