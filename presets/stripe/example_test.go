package stripe_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/jarcoal/httpmock"

	"github.com/steady-go/steady/presets/stripe"
	"github.com/steady-go/steady/transport"
)

// A write whose answer is lost is sent again under the same idempotency key.
func ExamplePolicy() {
	var keys []string
	api := httpmock.NewMockTransport() // a nil base would call Stripe
	api.RegisterResponder("POST", "/v1/refunds", func(req *http.Request) (*http.Response, error) {
		if keys = append(keys, req.Header.Get("Idempotency-Key")); len(keys) == 1 {
			return nil, io.ErrUnexpectedEOF
		}
		return httpmock.NewStringResponse(200, `{"object":"refund"}`), nil
	})

	rt, err := transport.New(api, stripe.Policy())
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: rt}).PostForm("https://api.stripe.com/v1/refunds", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.StatusCode, "same key:", keys[0] != "" && keys[0] == keys[1])
	// Output: 200 same key: true
}

// A key says which mode it is for.
func ExampleSandboxPolicy() {
	key := "sk_test_example"
	p := stripe.Policy()
	if strings.Contains(key, "_test_") {
		p = stripe.SandboxPolicy()
	}
	fmt.Println(p.RateLimit.Rate, "a second")
	// Output: 25 a second
}
