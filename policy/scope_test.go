package policy_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/steady-go/steady/policy"
)

func TestRouteThatOnlyNamesAScopeTakesItsCapacity(t *testing.T) {
	join := func(s *policy.Settings) { s.Breaker.Scope, s.RateLimit.Scope, s.Concurrency.Scope = "s", "s", "s" }
	for name, p := range map[string]policy.Policy{"Default": policy.Default(), "every section off": {}} {
		p.Routes = []policy.Route{
			{Match: []string{"/before"}, Override: join},
			{Match: []string{"/sets"}, Override: func(s *policy.Settings) {
				join(s)
				s.Breaker.Consecutive, s.RateLimit.Rate, s.Concurrency.Max = 2, 3, 4
			}},
			{Match: []string{"/after"}, Override: join},
		}
		all, err := p.Resolve()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, r := range all[1:] {
			if r.RateLimit.Rate != 3 || !reflect.DeepEqual(r.Settings, all[2].Settings) {
				t.Errorf("%s: %v has %+v", name, r.Match, r.Settings)
			}
		}
	}
}

func TestSettingsCanBeLoggedAsJSON(t *testing.T) {
	if _, err := json.Marshal(policy.Default().Settings); err != nil {
		t.Error(err)
	}
}
