package policy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/steady-go/steady/internal/route"
)

// Resolved is the settings in force for the requests that Match selects.
type Resolved struct {
	// Match is the route's patterns, and nil for the top level.
	Match []string
	Settings
}

// Resolve checks p, runs each route's Override and fills in the defaults. It
// returns the top level first, then the routes in order. The error joins a
// [*FieldError] for every mistake.
func (p Policy) Resolve() ([]Resolved, error) {
	top := p.withDefaults()
	var c checker
	c.settings(top)
	inherited := slices.Clone(c.found)

	all := make([]Resolved, 1, 1+len(p.Routes))
	all[0].Settings = top
	seen := make(map[string]string, len(p.Routes))
	scopes := make(scopeTable)
	for i, r := range p.Routes {
		c.route, c.inherited = fmt.Sprintf("#%d", i+1), inherited
		if len(r.Match) == 0 {
			c.fail("match", "needs at least one pattern")
		} else if _, err := route.Parse(r.Match[0]); err == nil { // a bad one may be a URL with a secret in it
			c.route = r.Match[0]
		}
		c.patterns(r.Match, seen)

		s := top.withDefaults()
		if r.Override != nil {
			r.Override(&s)
			s = s.withDefaults()
		}
		c.settings(s)
		if limit := top.RateLimit.Rate; limit > 0 && s.RateLimit.Rate > limit {
			c.fail("rate_limit.rate", "%g/s is above the top-level %g/s, which applies to every route", s.RateLimit.Rate, limit)
		}
		scopes.check(&c, top, s)
		all = append(all, Resolved{Match: slices.Clone(r.Match), Settings: s})
	}
	if len(c.found) > 0 {
		errs := make([]error, len(c.found))
		for i := range c.found {
			errs[i] = &c.found[i]
		}
		return nil, errors.Join(errs...)
	}
	return all, nil
}

// patterns checks each pattern, and that seen holds none that means the same.
func (c *checker) patterns(match []string, seen map[string]string) {
	for _, text := range match {
		pattern, err := route.Parse(text)
		if err != nil {
			c.fail("match", "%v", err)
			continue
		}
		if other, dup := seen[pattern.Key()]; dup {
			c.fail("match", "%q matches the same requests as %q", text, other)
		}
		seen[pattern.Key()] = text
	}
}

// A scopeTable holds the first route that named each scope of each section.
// Routes that share a scope must agree on its capacity.
type scopeTable map[[2]string]scopeOwner

type scopeOwner struct{ route, capacity string }

func (t scopeTable) check(c *checker, top, s Settings) {
	if b := s.Breaker; b.Scope != top.Breaker.Scope {
		t.claim(c, "breaker", b.Scope, fmt.Sprint(b.FailureRatio, b.MinRequests, b.Window, b.Consecutive, b.Cooldown))
	}
	if l := s.RateLimit; l.Scope != top.RateLimit.Scope {
		t.claim(c, "rate_limit", l.Scope, fmt.Sprint(l.Rate, l.Burst, l.Assume))
	} else if on(l) && on(top.RateLimit) && l.Assume != top.RateLimit.Assume {
		c.fail("rate_limit.assume", "differs from the top level's, whose quota this route shares: name a scope, or set a rate")
	}
	if n := s.Concurrency; n.Scope != top.Concurrency.Scope {
		t.claim(c, "concurrency", n.Scope, fmt.Sprint(n.Max))
	}
}

func (t scopeTable) claim(c *checker, section, scope, capacity string) {
	key := [2]string{section, scope}
	switch owner, ok := t[key]; {
	case scope == "":
	case !ok:
		t[key] = scopeOwner{c.route, capacity}
	case owner.capacity != capacity:
		c.fail(section+".scope", "%q is shared with route %q, whose limits differ: make them agree, or name another scope", scope, owner.route)
	}
}
