package openai_test

import (
	"fmt"
	"log"
	"net/http"

	"github.com/jarcoal/httpmock"

	"github.com/steady-go/steady/presets/openai"
	"github.com/steady-go/steady/transport"
)

// Waiting does not refill an account, so this 429 comes straight back.
func ExamplePolicy() {
	api := httpmock.NewMockTransport() // a nil base would call OpenAI
	api.RegisterNoResponder(httpmock.NewStringResponder(429, `{"error":{"type":"insufficient_quota"}}`))

	rt, err := transport.New(api, openai.Policy())
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: rt}).Post("https://api.openai.com/v1/responses", "application/json", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	stats, _ := transport.StatsOf(resp, nil)
	fmt.Println(resp.StatusCode, stats.Stop, "on attempt", stats.Attempts)
	// Output: 429 permanent on attempt 1
}
