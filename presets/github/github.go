package github

import (
	"bytes"
	"net/http"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/headers"
	"github.com/steady-go/steady/policy"
)

// Policy returns the policy for transport.New. It is the caller's to change.
func Policy() policy.Policy {
	p := policy.Default()
	p.Classifier, p.Dialect = judge, dialect

	// There is room for all three waits of a secondary limit that gives no hint.
	p.Retry.MaxAttempts = 4
	p.Retry.Backoff.Initial = time.Second
	p.Retry.MaxWait = 5 * time.Minute
	p.Retry.MaxElapsed = 10 * time.Minute
	// Asking while limited risks a ban, so an hourly quota is held to its end.
	p.RateLimit.MaxHold = 65 * time.Minute
	p.Concurrency.Max = 100 // one of the secondary limits

	p.Routes = []policy.Route{
		quota("search", rest("/search/")),
		quota("code_search", rest("/search/code")),
		quota("graphql", []string{"/graphql", "/api/graphql"}),
		quota("audit_log", rest("/orgs/{org}/audit-log", "/enterprises/{enterprise}/audit-log")),
		quota("code_scanning_upload", rest("/repos/{owner}/{repo}/code-scanning/sarifs")),
		quota("dependency_sbom", rest("/repos/{owner}/{repo}/dependency-graph/sbom", "/repos/{owner}/{repo}/dependency-graph/sbom/generate-report")),
		quota("dependency_snapshots", rest("/repos/{owner}/{repo}/dependency-graph/snapshots")),
		quota("integration_manifest", rest("/app-manifests/{code}/conversions")),
		quota("scim", rest("/scim/")),
		// Asking what is left spends nothing, and is most useful when nothing is.
		{Match: rest("/rate_limit"), Override: func(s *policy.Settings) { s.RateLimit = policy.RateLimit{} }},
	}
	return p
}

// quota keeps a resource's quota apart from the core one, which is the top level's.
func quota(resource string, match []string) policy.Route {
	return policy.Route{Match: match, Override: func(s *policy.Settings) { s.RateLimit.Scope = resource }}
}

// rest returns each path as github.com and as Enterprise Server spell it.
func rest(paths ...string) []string {
	var match []string
	for _, path := range paths {
		match = append(match, path, "/api/v3"+path)
	}
	return match
}

// dialect waits a second past the reset, which is given in whole seconds and may
// name the one in which the window ends.
func dialect(h http.Header, now time.Time) headers.Info {
	info := headers.Default(h, now)
	if info.HasReset {
		info.Reset = max(info.Reset, info.Reset+time.Second) // the sum can overflow
	}
	return info
}

func judge(a classify.Attempt) classify.Verdict {
	status := a.Status()
	if status != http.StatusForbidden && status != http.StatusTooManyRequests {
		return classify.Default(a)
	}
	info := dialect(a.Response.Header, time.Now())
	v := classify.Verdict{Outcome: classify.Throttled}
	switch {
	case info.HasRemaining && info.Remaining == 0:
		v.Reason = "primary_limit"
	case status == http.StatusTooManyRequests || info.HasRetryAfter || namesSecondaryLimit(a.Peek()):
		v.Reason = "secondary_limit"
	default:
		return classify.Verdict{Outcome: classify.Permanent, Reason: "forbidden"}
	}
	if _, hinted := info.Wait(); !hinted {
		// GitHub asks for a minute, and longer each time: here 1, 2, then 4.
		v.Wait = time.Minute << min(a.Throttles, 2)
	}
	return v
}

// namesSecondaryLimit looks at the message and at the link to the documentation.
// Older servers call the limit "abuse detection".
func namesSecondaryLimit(body []byte) bool {
	body = bytes.ToLower(body)
	for _, name := range []string{"secondary rate", "secondary-rate-limits", "abuse detection", "#abuse-rate-limits"} {
		if bytes.Contains(body, []byte(name)) {
			return true
		}
	}
	return false
}
