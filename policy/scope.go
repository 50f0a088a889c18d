package policy

// A sharedSection is a section whose state routes can share by naming a scope.
type sharedSection struct {
	name  string
	scope func(*Settings) *string
	// copyCapacity copies the fields that belong to the shared state, and so
	// cannot differ between the routes that share it.
	copyCapacity func(to, from *Settings)
}

var sharedSections = [...]sharedSection{
	{"breaker", func(s *Settings) *string { return &s.Breaker.Scope }, func(to, from *Settings) {
		b := from.Breaker
		b.OutageWait, b.Scope = to.Breaker.OutageWait, to.Breaker.Scope
		to.Breaker = b
	}},
	{"rate_limit", func(s *Settings) *string { return &s.RateLimit.Scope }, func(to, from *Settings) {
		l := from.RateLimit
		to.RateLimit.Rate, to.RateLimit.Burst, to.RateLimit.Assume = l.Rate, l.Burst, l.Assume
	}},
	{"concurrency", func(s *Settings) *string { return &s.Concurrency.Scope }, func(to, from *Settings) {
		to.Concurrency.Max = from.Concurrency.Max
	}},
}

// A capacity is what copyCapacity copies, in a form that can be compared.
type capacity struct {
	breaker            Breaker
	rate               float64
	burst, assume, max int
}

func (sec sharedSection) capacity(s Settings) capacity {
	var c Settings
	sec.copyCapacity(&c, &s)
	return capacity{c.Breaker, c.RateLimit.Rate, c.RateLimit.Burst, c.RateLimit.Assume, c.Concurrency.Max}
}

// named returns the scope of s, or nothing if that is the top level's.
func (sec sharedSection) named(top, s Settings) string {
	if name := *sec.scope(&s); name != *sec.scope(&top) {
		return name
	}
	return ""
}

// joinScopes gives each route that only names a scope the capacity that another
// route sets for it, so that the capacity need be written only once.
func joinScopes(top Settings, routes []Resolved) {
	for _, sec := range sharedSections {
		bare := top
		*sec.scope(&bare) = "any" // turns the section on, as it does for a route
		inherited := sec.capacity(bare.withDefaults())

		setters := make(map[string]*Settings)
		var joiners []*Settings
		for i := range routes {
			s := &routes[i].Settings
			switch name := sec.named(top, *s); {
			case name == "":
			case sec.capacity(*s) == inherited:
				joiners = append(joiners, s)
			case setters[name] == nil:
				setters[name] = s
			}
		}
		for _, s := range joiners {
			if setter := setters[*sec.scope(s)]; setter != nil {
				sec.copyCapacity(s, setter)
			}
		}
	}
}

// A scopeTable holds the first route that named each scope of each section.
// Routes that share a scope must agree on its capacity.
type scopeTable map[[2]string]scopeOwner

type scopeOwner struct {
	route    string
	capacity capacity
}

func (t scopeTable) check(c *checker, top, s Settings) {
	for _, sec := range sharedSections {
		name := sec.named(top, s)
		key := [2]string{sec.name, name}
		switch owner, ok := t[key]; {
		case name == "":
		case !ok:
			t[key] = scopeOwner{c.route, sec.capacity(s)}
		case owner.capacity != sec.capacity(s):
			c.fail(sec.name+".scope", "%q is shared with route %q, whose limits differ: make them agree, or name another scope", name, owner.route)
		}
	}
	if l := s.RateLimit; l.Scope == top.RateLimit.Scope && on(l) && on(top.RateLimit) && l.Assume != top.RateLimit.Assume {
		c.fail("rate_limit.assume", "differs from the top level's, whose quota this route shares: name a scope")
	}
}
