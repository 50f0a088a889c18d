package policyfile_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/steady-go/steady/policy"
)

// preset has routes that set a timeout and scopes, as a vendor's preset does.
func preset() policy.Policy {
	p := policy.Default()
	p.Concurrency.Max = policy.Auto
	p.Retry.Statuses = []policy.Status{503}
	p.Routes = append(make([]policy.Route, 0, 8), policy.Route{
		Match: []string{"POST /a", "POST /b/{id}", "POST /c", "POST /d"},
		Override: func(s *settings) {
			s.Timeout.Attempt = 15 * time.Second
			s.Breaker.Scope, s.Concurrency.Scope = "quick", "quick"
		},
	})
	return p
}

func TestRoutesMergeWithTheBasesByPattern(t *testing.T) {
	var got []string
	for _, r := range over(t, `
retry: {max_attempts: 5}
timeout: {attempt: 1s}
routes:
  - match: ["post /b/{name}", /new, POST /d]
    retry: {max_attempts: 7}
  - match: POST /c
    timeout: {attempt: 1m}
`, preset()) {
		got = append(got, fmt.Sprintf("%v %d %v %q", r.Match, r.Retry.MaxAttempts, r.Timeout.Attempt, r.Breaker.Scope))
	}
	same(t, "routes", got, []string{
		`[] 5 1s ""`,
		`[POST /a] 5 15s "quick"`,
		`[POST /b/{id} POST /d] 7 15s "quick"`,
		`[POST /c] 5 1m0s "quick"`,
		`[/new] 7 1s ""`,
	})
}

func TestScopeOfABaseRouteDoesNotUndoOff(t *testing.T) {
	base := preset()
	base.Routes = append(base.Routes, policy.Route{Match: []string{"/own"}, Override: func(s *settings) {
		s.Concurrency.Max, s.Concurrency.Scope, s.RateLimit.Scope = 2, "own", "own"
	}})
	got := over(t, "breaker: off\nconcurrency: off\nrate_limit: off", base)
	same(t, "breaker", got[1].Breaker, policy.Breaker{})
	same(t, "concurrency", got[1].Concurrency, policy.Concurrency{})
	same(t, "rate limit", got[2].RateLimit, policy.RateLimit{})
	same(t, "a route's own capacity", got[2].Concurrency, policy.Concurrency{Max: 2, MaxQueue: 10_000, Scope: "own"})
}

func TestRouteTurnsOnASectionThatIsOffAtTheTop(t *testing.T) {
	got := over(t, "retry: off\nroutes: [{match: /, retry: {max_attempts: 2}}]", policy.Patient())
	want := policy.Default().Retry
	want.MaxAttempts = 2
	same(t, "top", got[0].Retry, policy.Retry{})
	same(t, "route", got[1].Retry, want)
}

func TestBaseIsNeverChanged(t *testing.T) {
	base := preset()
	over(t, "retry: {statuses: 429}\nbreaker: off\nroutes: [{match: [POST /a, /new], retry: off}]", base)
	same(t, "base", resolve(t, base), resolve(t, preset()))
	same(t, "spare capacity", base.Routes[:2][1].Match, nil)
}

func TestRouteThatAddsAHostOrMethodKeepsWhatTheBasesRouteSets(t *testing.T) {
	base := preset()
	base.Routes[0].Match = []string{"/a", "POST /b/{id}"}
	var got []string
	for _, r := range over(t, `routes: [{match: [POST /a, "POST h:8443/b/{x}", "GET /b/{x}", /a/deeper], retry: {max_attempts: 7}}]`, base)[1:] {
		got = append(got, fmt.Sprintf("%v %d %v %q", r.Match, r.Retry.MaxAttempts, r.Timeout.Attempt, r.Breaker.Scope))
	}
	same(t, "routes", got, []string{
		`[/a POST /b/{id}] 3 15s "quick"`,
		`[POST /a POST h:8443/b/{x}] 7 15s "quick"`,
		`[GET /b/{x} /a/deeper] 7 0s ""`,
	})
}

func TestCapacityTakesARouteOutOfAScopeThatTheBaseShares(t *testing.T) {
	for route, want := range map[string][]string{
		"match: POST /c, concurrency: 2":                                     {"quick -3", "POST /c 2"},
		"match: POST h/c, concurrency: {max: 2}":                             {"quick -3", "POST h/c 2"},
		"match: POST /c, concurrency: {max_queue: 2}":                        {"quick -3", "quick -3"},
		"match: POST /c, concurrency: {max: 2, scope: quick}":                {"quick 2", "quick 2"},
		"match: [POST /a, 'POST /b/{id}', POST /c, POST /d], concurrency: 2": {"quick 2"},
	} {
		var got []string
		for _, r := range over(t, "routes: [{"+route+"}]", preset())[1:] {
			got = append(got, fmt.Sprint(r.Concurrency.Scope, " ", r.Concurrency.Max))
		}
		same(t, route, got, want)
	}
}
