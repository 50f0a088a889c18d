package geekflaretest_test

import (
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

// post stands for the code under test.
func post(client *http.Client, url string) {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(`{"url": "https://example.com"}`))
	if err != nil {
		log.Fatal(err)
	}
	req.Header.Set("x-api-key", "test-key")
	resp, err := client.Do(req)
	if err != nil {
		fmt.Println("no answer")
		return
	}
	defer resp.Body.Close()
	fmt.Printf("%s, credits left: %q\n", resp.Status, resp.Header.Get("x-geekflare-credits-remaining"))
}

// In memory, the Server is the client's transport and no request leaves the process.
func Example() {
	srv := geekflaretest.New(geekflaretest.Config{Credits: 12})
	client := &http.Client{Transport: srv}

	post(client, "https://api.geekflare.com/lighthouse")
	post(client, "https://api.geekflare.com/lighthouse")
	srv.AddCredits(100)
	post(client, "https://api.geekflare.com/lighthouse")
	// Output:
	// 200 OK, credits left: "2"
	// 402 Payment Required, credits left: "2"
	// 200 OK, credits left: "92"
}

func ExampleServer_Start() {
	srv := geekflaretest.New(geekflaretest.Config{APIKey: "test-key", Credits: 100})
	baseURL := srv.Start()
	defer srv.Close()

	post(http.DefaultClient, baseURL+"/dnsrecord")
	// Output: 200 OK, credits left: "99"
}

// The log shows that a call whose connection was lost had already been paid for.
func ExampleServer_Inject() {
	srv := geekflaretest.New(geekflaretest.Config{Credits: 100})
	srv.Inject(geekflaretest.Fault{Kind: geekflaretest.Gateway, Status: 503, Count: 1})
	srv.Inject(geekflaretest.Fault{Kind: geekflaretest.Drop, Endpoint: "/screenshot", Count: 1})
	client := &http.Client{Transport: srv}

	for range 3 {
		post(client, "https://api.geekflare.com/screenshot")
	}
	for _, r := range srv.Requests() {
		fmt.Println(r.Path, "accepted:", r.Accepted, "charged:", r.Credits)
	}
	// Output:
	// 503 Service Unavailable, credits left: ""
	// no answer
	// 200 OK, credits left: "90"
	// /screenshot accepted: false charged: 0
	// /screenshot accepted: true charged: 5
	// /screenshot accepted: true charged: 5
}
