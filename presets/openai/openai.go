package openai

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/headers"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/presets/internal/llm"
)

// Policy returns the policy for transport.New. It is the caller's to change.
func Policy() policy.Policy {
	p := llm.Policy(refine)
	p.RateLimit.Credential = credential
	// These never share a model with text generation, so they need no naming.
	p.Routes = []policy.Route{
		llm.Quota("audio", "/v1/audio/"),
		llm.Quota("embeddings", "/v1/embeddings"),
		llm.Quota("images", "/v1/images/"),
		llm.Quota("moderations", "/v1/moderations"),
	}
	return p
}

// credential tells apart the organizations and projects that one key can spend
// from. Api-Key is where Azure takes the key.
func credential(req *http.Request) string {
	h := req.Header
	return h.Get("Authorization") + "\n" + h.Get("Api-Key") + "\n" + h.Get("Openai-Organization") + "\n" + h.Get("Openai-Project")
}

var billingCodes = map[string]bool{
	"insufficient_quota":                true,
	"credit_balance_exhausted":          true,
	"organization_spend_limit_exceeded": true,
	"organization_usage_limit_exceeded": true,
	"project_spend_limit_exceeded":      true,
}

var tryAgainIn = regexp.MustCompile(`try again in ((?:[0-9.]+(?:ms|s|m|h))+)`)

func refine(a classify.Attempt, v classify.Verdict) classify.Verdict {
	if a.Status() != http.StatusTooManyRequests && a.Status() != http.StatusServiceUnavailable {
		return v
	}
	var body struct {
		Error struct{ Type, Code, Message string }
	}
	_ = json.Unmarshal(a.Peek(), &body) // with any other body, the status decides
	switch e := body.Error; {
	case billingCodes[e.Type] || billingCodes[e.Code]:
		return llm.OutOfMoney
	case e.Code == "server_is_overloaded":
		return llm.Overloaded
	case strings.HasPrefix(e.Message, "Request too large"): // it has no code of its own
		return classify.Verdict{Outcome: classify.Permanent, Reason: "too_large"}
	}
	// When tokens run out, no quota header says how soon this request will fit.
	if m := tryAgainIn.FindStringSubmatch(body.Error.Message); m != nil && !headers.Default(a.Response.Header, time.Now()).HasRetryAfter {
		v.Wait, _ = time.ParseDuration(m[1])
	}
	return v
}
