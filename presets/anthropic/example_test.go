package anthropic_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/jarcoal/httpmock"

	"github.com/steady-go/steady/presets/anthropic"
	"github.com/steady-go/steady/transport"
)

// A 529 is retried. The context names the model whose quota the call spends.
func ExamplePolicy() {
	api := httpmock.NewMockTransport() // a nil base would call Anthropic
	api.RegisterResponder("POST", "/v1/messages", httpmock.NewStringResponder(529, "").
		Then(httpmock.NewStringResponder(200, `{"type":"message"}`)))
	rt, err := transport.New(api, anthropic.Policy())
	if err != nil {
		log.Fatal(err)
	}

	ctx := transport.WithQuota(context.Background(), "claude-sonnet-4-5")
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.anthropic.com/v1/messages", nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: rt}).Do(req)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.StatusCode, "after", api.GetTotalCallCount(), "attempts")
	// Output: 200 after 2 attempts
}
