package sdk

import (
	"net/http"
	"strings"

	"github.com/stripe/stripe-go/v85"

	steadystripe "github.com/steady-go/steady/presets/stripe"
	"github.com/steady-go/steady/transport"
)

func newStripe(key string, config stripe.BackendConfig) (*stripe.Client, error) {
	p := steadystripe.Policy()
	if strings.Contains(key, "_test_") {
		p = steadystripe.SandboxPolicy()
	}
	rt, err := transport.New(nil, p)
	if err != nil {
		return nil, err
	}
	config.HTTPClient = &http.Client{Transport: rt}
	config.MaxNetworkRetries = stripe.Int64(0)
	return stripe.NewClient(key, stripe.WithBackends(stripe.NewBackendsWithConfig(&config))), nil
}
