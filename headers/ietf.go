package headers

import (
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// ietf reads the RateLimit fields of draft-ietf-httpapi-ratelimit-headers in
// each of their three shapes. A malformed field is ignored, as the draft asks.
func (r *response) ietf() Info {
	policies := items(r.lines[ietfPolicy])
	if q := ietfNamed(items(r.lines[ietfState]), policies); q.HasRemaining {
		return q
	}
	q := ietfDictionary(r.lines[ietfState])
	if q == (Info{}) {
		q = r.triple(ietfLimit, ietfRemaining, ietfReset)
		// Up to draft 03 the policies follow the limit, in the same field.
		if strings.Contains(r.value(ietfLimit), ";") || len(r.lines[ietfLimit]) > 1 {
			policies = append(policies, items(r.lines[ietfLimit])...)
		}
	}
	var smallest Info
	for _, item := range policies {
		p, unit := ietfQuota(item)
		if unit != unitRequests || p.Limit == 0 {
			continue
		}
		if p.Limit == q.Limit {
			q.Window = max(q.Window, p.Window)
		}
		smallest = tighter(smallest, p)
	}
	if q == (Info{}) {
		return smallest
	}
	return q
}

const (
	unitRequests = "requests"
	unitBytes    = "content-bytes"
)

// ietfNamed reads drafts 08 and later, where states and policies are joined by
// name: `"day";r=50;t=30` and `"day";q=100;w=86400`.
func ietfNamed(states, policies []httpsfv.Item) Info {
	if len(states) == 0 {
		return Info{}
	}
	named := make(map[string]httpsfv.Item, len(policies))
	for _, p := range policies {
		named[text(p.Value)] = p
	}
	var tightest Info
	for _, state := range states {
		left, ok := integer(state.Params.Get("r"))
		if !ok {
			continue
		}
		q, unit := Info{}, unitRequests
		if p, ok := named[text(state.Value)]; ok {
			q, unit = ietfQuota(p)
		}
		if unit != unitRequests {
			// Bytes are not requests, but with none left no request can go.
			if unit != unitBytes || left > 0 {
				continue
			}
			q = Info{}
		}
		q.Remaining, q.HasRemaining = saturatedInt(left), true
		q.Reset, q.HasReset = seconds(state.Params.Get("t"))
		tightest = tighter(tightest, q)
	}
	return tightest
}

// ietfQuota reads a policy: `"day";q=100;w=60`, or `100;w=60` before draft 08.
func ietfQuota(policy httpsfv.Item) (q Info, unit string) {
	limit, ok := integer(policy.Params.Get("q"))
	if !ok {
		limit, _ = integer(policy.Value, true)
	}
	q.Limit = saturatedInt(limit)
	q.Window, _ = seconds(policy.Params.Get("w"))
	if qu, ok := policy.Params.Get("qu"); ok {
		return q, text(qu)
	}
	return q, unitRequests
}

// ietfDictionary reads draft 07: `limit=100, remaining=50, reset=5`.
func ietfDictionary(lines []string) Info {
	if len(lines) == 0 {
		return Info{}
	}
	dict, err := httpsfv.UnmarshalDictionary(lines)
	if err != nil {
		return Info{}
	}
	get := func(key string) (bareItem, bool) {
		member, _ := dict.Get(key)
		item, ok := member.(httpsfv.Item)
		return item.Value, ok
	}
	limit, _ := integer(get("limit"))
	left, ok := integer(get("remaining"))
	q := Info{Limit: saturatedInt(limit), Remaining: saturatedInt(left), HasRemaining: ok}
	q.Reset, q.HasReset = seconds(get("reset"))
	return q
}

// items returns the members of a structured list, but for inner lists.
func items(lines []string) []httpsfv.Item {
	if len(lines) == 0 {
		return nil
	}
	list, err := httpsfv.UnmarshalList(lines)
	if err != nil {
		return nil
	}
	found := make([]httpsfv.Item, 0, len(list))
	for _, member := range list {
		if item, ok := member.(httpsfv.Item); ok {
			found = append(found, item)
		}
	}
	return found
}

// A bareItem is a value as httpsfv hands it over.
type bareItem = any

// integer returns v if it is present and a whole number that is not negative.
func integer(v bareItem, present bool) (int64, bool) {
	n, ok := v.(int64)
	if !present || !ok || n < 0 {
		return 0, false
	}
	return n, true
}

func seconds(v bareItem, present bool) (time.Duration, bool) {
	n, ok := integer(v, present)
	return decimal{whole: n}.times(time.Second), ok
}

func text(v bareItem) string {
	if token, ok := v.(httpsfv.Token); ok {
		return string(token)
	}
	s, _ := v.(string)
	return s
}
