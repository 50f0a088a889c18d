package anthropic

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/presets/internal/llm"
)

// Policy returns the policy for transport.New. It is the caller's to change.
func Policy() policy.Policy {
	p := llm.Policy(refine)
	// These are limited apart from the messages of the same model.
	p.Routes = []policy.Route{
		llm.Quota("batches", "/v1/messages/batches", "/v1/messages/batches/"),
		llm.Quota("count_tokens", "/v1/messages/count_tokens"),
		llm.Quota("files", "/v1/files", "/v1/files/"),
	}
	return p
}

func refine(a classify.Attempt, v classify.Verdict) classify.Verdict {
	if a.Status() != http.StatusTooManyRequests {
		return v
	}
	var body struct {
		Error struct {
			Details struct {
				Code string `json:"error_code"`
			}
		}
	}
	_ = json.Unmarshal(a.Peek(), &body) // with any other body, the status decides
	// The limit may be the tier's, a contract's or a linked organization's.
	if strings.HasSuffix(body.Error.Details.Code, "_spend_limit_reached") {
		return llm.OutOfMoney
	}
	return v
}
