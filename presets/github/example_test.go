package github_test

import (
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/presets/github"
	"github.com/steady-go/steady/transport"
)

// A 403 from a rate limit is retried. A 403 for want of permission is not.
func ExamplePolicy() {
	api := httpmock.NewMockTransport() // a nil base would call GitHub
	api.RegisterResponder("GET", "/user", httpmock.NewStringResponder(403, "").
		HeaderSet(http.Header{"Retry-After": {"1"}}).
		Then(httpmock.NewStringResponder(200, `{"login":"octocat"}`)))
	api.RegisterResponder("GET", "/admin", httpmock.NewStringResponder(403, `{"message":"Must have admin rights"}`))

	rt, err := transport.New(api, github.Policy())
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: rt}
	for _, path := range []string{"/user", "/admin"} {
		resp, err := client.Get("https://api.github.com" + path)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		stats, _ := transport.StatsOf(resp, nil)
		fmt.Println(path, resp.StatusCode, "on attempt", stats.Attempts)
	}
	// Output:
	// /user 200 on attempt 2
	// /admin 403 on attempt 1
}

// A batch job would rather wait for the hourly quota than fail.
func ExamplePolicy_batch() {
	p := github.Policy()
	p.Retry.MaxWait = 65 * time.Minute
	p.Retry.MaxElapsed = policy.Unlimited
	_, err := transport.New(nil, p)
	fmt.Println(err)
	// Output: <nil>
}
