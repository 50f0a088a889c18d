package transport

import (
	"fmt"
	"maps"
	"net/http"

	"github.com/steady-go/steady/internal/route"
	"github.com/steady-go/steady/policy"
)

// Routes returns a layer that passes a request through the layers of the pattern
// that it matches, and straight on if it matches none. Patterns are as for
// [policy.Route]. It panics on one that is bad or repeated.
//
// A [Classify] outside a route reaches its layers as far as the first foreign one.
// To reach those beyond it, name the Classify in the route too.
func Routes(routes map[string][]Layer) Layer {
	routes = maps.Clone(routes)
	seen := make(map[string]string, len(routes))
	patterns := make(map[string]route.Pattern, len(routes))
	for text := range routes {
		pattern, err := route.Parse(text)
		if err != nil {
			panic("transport: routes: " + err.Error())
		}
		if other, dup := seen[pattern.Key()]; dup {
			panic(fmt.Sprintf("transport: routes: %q matches the same requests as %q", text, other))
		}
		seen[pattern.Key()], patterns[text] = text, pattern
	}
	return func(next http.RoundTripper) http.RoundTripper {
		below, ours := next.(*segment) // not a copy: Chain may yet give it a classifier
		if !ours {
			below = extend(next)
		}
		r := &router{rest: branch{head: below.head}}
		for text, layers := range routes {
			s := extend(Chain(below, layers...))
			b := &branch{pattern: text, head: s.head}
			if s.chosen != below.chosen {
				b.rules = s.chosen
			}
			r.table.Add(patterns[text], b)
		}
		s := extend(below)
		s.head = r
		return s
	}
}

// A router is the stage that picks a request's other stages.
type router struct {
	table route.Table[*branch]
	rest  branch
}

type branch struct {
	pattern  string
	head     stage
	rules    *rules           // nil: the segment's
	settings *policy.Settings // in a Transport, for Explain
	limits   *limitStage      // in a Transport, for callers queued under an earlier policy
}

func (r *router) match(req *http.Request) *branch {
	if b, ok := r.table.Match(req); ok {
		return b
	}
	return &r.rest
}

func (r *router) send(c *call) result {
	b := r.match(c.req)
	if b.pattern != "" {
		c.stats.Route = b.pattern
	}
	if b.rules != nil {
		c.rules = b.rules
	}
	return b.head.send(c)
}
