package geekflaretest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	site = `{"url":"https://example.com"}`
	ms   = time.Millisecond
)

// request is a valid call. In memory the host is never looked up.
func request(t *testing.T, path, body string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost"+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("x-api-key", "key")
	return req
}

type answer struct {
	status int
	header http.Header
	raw    string
	body   struct {
		Timestamp int64
		APIStatus string
		APICode   int
		Message   string
		Details   string
		Meta      map[string]json.RawMessage
		Data      json.RawMessage
	}
}

func send(t *testing.T, rt http.RoundTripper, req *http.Request) answer {
	t.Helper()
	resp, err := rt.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	if err != nil || resp.Request != req || resp.ContentLength != int64(len(raw)) {
		t.Fatalf("read %d bytes of %+v: %v", len(raw), resp, err)
	}
	a := answer{status: resp.StatusCode, header: resp.Header, raw: string(raw)}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		if err := json.Unmarshal(raw, &a.body); err != nil {
			t.Fatal(err)
		}
	}
	return a
}

func call(t *testing.T, srv *geekflaretest.Server, path string) answer {
	t.Helper()
	return send(t, srv, request(t, path, site))
}

// five returns limit, remaining, reset, credits used and credits remaining.
func (a answer) five() string {
	var values []string
	for _, name := range []string{"ratelimit-second", "ratelimit-remaining-second", "ratelimit-reset", "credits-used", "credits-remaining"} {
		values = append(values, a.header.Get("x-geekflare-"+name))
	}
	return strings.Join(values, "|")
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// bubble runs test in virtual time, against a new Server.
func bubble(t *testing.T, cfg geekflaretest.Config, test func(*testing.T, *geekflaretest.Server)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, geekflaretest.New(cfg)) })
}

func TestEveryEndpointAnswersAndCharges(t *testing.T) {
	prices := map[string]int{
		"/dnsrecord": 1, "/ping": 2, "/up": 1, "/tlsscan": 1, "/dnssec": 1, "/redirectcheck": 1,
		"/webscraping": 1, "/screenshot": 5, "/lighthouse": 10, "/metascraping": 2, "/url2pdf": 5, "/loadtime": 1,
		"/brokenlink": 2, "/mixedcontent": 1, "/mtr": 1, "/openport": 2, "/search": 2, "/brand": 5,
	}
	equal(t, "endpoints", len(geekflaretest.Endpoints()), len(prices))
	bubble(t, geekflaretest.Config{PerSecond: 25, Credits: 100}, func(t *testing.T, srv *geekflaretest.Server) {
		balance := 100
		for i, path := range geekflaretest.Endpoints() {
			field := "url"
			if path == "/search" {
				field = "query"
			}
			a := send(t, srv, request(t, path, `{"`+field+`":"example.com"}`))
			balance -= prices[path]
			equal(t, path+" headers", a.five(), fmt.Sprintf("25|%d|1|%d|%d", 24-i, prices[path], balance))
			if b := a.body; a.status != 200 || b.APICode != 200 || b.APIStatus != "success" ||
				b.Timestamp != time.Now().UnixMilli() || string(b.Meta[field]) != `"example.com"` ||
				string(b.Meta["test"]) != fmt.Sprintf(`{"id":"%d"}`, i) || len(b.Data) == 0 {
				t.Errorf("%s: %d %s", path, a.status, a.raw)
			}
		}
		a := send(t, srv, request(t, "/loadtime", `{"url":"example.com","targetCountries":["de"]}`))
		equal(t, "price with countries", a.header.Get("x-geekflare-credits-used"), "8")
	})
}

func TestRefusalsCarryAllFiveHeadersAndCostNothing(t *testing.T) {
	cfg := geekflaretest.Config{APIKey: "key", PerSecond: 5, Credits: 4, Excluded: []string{"/mtr"}}
	for name, c := range map[string]struct {
		path, body string
		change     func(*http.Request)
		status     int
	}{
		"no key":       {"/up", site, func(r *http.Request) { r.Header.Del("x-api-key") }, 401},
		"wrong key":    {"/up", site, func(r *http.Request) { r.Header.Set("x-api-key", "other") }, 401},
		"wrong method": {"/up", site, func(r *http.Request) { r.Method = http.MethodGet }, 404},
		"wrong path":   {"/down", site, nil, 404},
		"not in plan":  {"/mtr", site, nil, 403},
		"no body":      {"/up", "", func(r *http.Request) { r.Body = nil }, 400},
		"not JSON":     {"/up", "url=example.com", nil, 400},
		"no url":       {"/up", `{"query":"x"}`, nil, 400},
		"not a url":    {"/up", `{"url":"not a url"}`, nil, 400},
		"not the web":  {"/up", `{"url":"ftp://example.com"}`, nil, 400},
		"no query":     {"/search", site, nil, 400},
		"huge body":    {"/up", site + strings.Repeat(" ", 1<<20), nil, 413},
		"too dear":     {"/screenshot", site, nil, 402},
	} {
		bubble(t, cfg, func(t *testing.T, srv *geekflaretest.Server) {
			req := request(t, c.path, c.body)
			if c.change != nil {
				c.change(req)
			}
			a := send(t, srv, req)
			if a.status != c.status || a.body.APICode != c.status || a.body.APIStatus != "failure" ||
				(a.body.Message == "INVALID_URL") != (c.status == 400) {
				t.Errorf("%s: %d %s", name, a.status, a.raw)
			}
			want := "5|4|1|0|4"
			if c.status == 401 {
				want = "5|5|1|0|4" // a stranger cannot use up the account's quota
			}
			equal(t, name, a.five(), want)
			equal(t, name+": accepted", srv.Stats().Accepted, 0)
		})
	}
}

func TestTopUpEndsA402(t *testing.T) {
	bubble(t, geekflaretest.Config{Credits: -1}, func(t *testing.T, srv *geekflaretest.Server) {
		equal(t, "empty", call(t, srv, "/ping").status, 402)
		srv.AddCredits(2)
		equal(t, "topped up", call(t, srv, "/ping").five(), "1000|998|1|2|0")
		equal(t, "spent", call(t, srv, "/ping").status, 402)
		srv.AddCredits(-5)
		equal(t, "balance", srv.Stats().CreditsLeft, 0)
	})
}

func TestPlanChangesWhileRunning(t *testing.T) {
	bubble(t, geekflaretest.Config{PerSecond: 5, Credits: 9, Excluded: []string{"/up"}}, func(t *testing.T, srv *geekflaretest.Server) {
		equal(t, "excluded", call(t, srv, "/up").status, 403)
		srv.SetPlan(10)
		equal(t, "upgraded", call(t, srv, "/up").five(), "10|8|1|1|8")
		srv.SetPlan(1, "/up")
		equal(t, "downgraded below what is used", call(t, srv, "/up").five(), "1|0|1|0|8")
		time.Sleep(time.Second)
		equal(t, "excluded again", call(t, srv, "/up").status, 403)
	})
}

func TestBareModeSendsNoRateLimitHeaders(t *testing.T) {
	bubble(t, geekflaretest.Config{PerSecond: 1, Credits: 9, Bare: true}, func(t *testing.T, srv *geekflaretest.Server) {
		equal(t, "accepted", call(t, srv, "/up").five(), "|||1|8")
		a := call(t, srv, "/up")
		equal(t, "status", a.status, 429)
		equal(t, "refused", a.five()+a.header.Get("Retry-After"), "|||0|8")
	})
}

func TestLogAndStatsRecordWhatArrived(t *testing.T) {
	bubble(t, geekflaretest.Config{PerSecond: 2, Credits: 9, MinLatency: 10 * ms}, func(t *testing.T, srv *geekflaretest.Server) {
		start := time.Now()
		srv.Inject(geekflaretest.Fault{Endpoint: "/up", Status: 429, Message: "TOO_MANY_REDIRECTS"})
		for _, path := range []string{"/ping", "/up", "/ping"} {
			call(t, srv, path)
		}
		const target = "https://example.com"
		srv.Requests()[0].Path = "a copy"
		equal(t, "log", srv.Requests(), []geekflaretest.Request{
			{Time: start.Add(10 * ms), Path: "/ping", Target: target, Body: site, Status: 200, Credits: 2, Accepted: true},
			{Time: start.Add(30 * ms), Path: "/up", Target: target, Body: site, Status: 429, Accepted: true},
			{Time: start.Add(50 * ms), Path: "/ping", Target: target, Body: site, Status: 429, Throttled: true},
		})
		equal(t, "stats", srv.Stats(), geekflaretest.Stats{
			Requests: 3, Accepted: 2, Throttled: 1, CreditsCharged: 2, CreditsLeft: 7, PeakInFlight: 1,
			ByStatus: map[int]int{200: 1, 429: 2}, ByEndpoint: map[string]int{"/ping": 2, "/up": 1},
		})
	})
}

func TestMistakesInSetupPanicWithTheirCause(t *testing.T) {
	configure := func(cfg geekflaretest.Config) func() { return func() { geekflaretest.New(cfg) } }
	srv := geekflaretest.New(geekflaretest.Config{})
	inject := func(f geekflaretest.Fault) func() { return func() { srv.Inject(f) } }
	for cause, mistake := range map[string]func(){
		"Limiter":    configure(geekflaretest.Config{Limiter: 9}),
		"Phase":      configure(geekflaretest.Config{Phase: time.Second}),
		"MinLatency": configure(geekflaretest.Config{MinLatency: 2, MaxLatency: 1}),
		`"ping"`:     configure(geekflaretest.Config{Excluded: []string{"ping"}}),
		"PerSecond":  func() { srv.SetPlan(-1) },
		"Kind":       inject(geekflaretest.Fault{Kind: 9}),
		"Status":     inject(geekflaretest.Fault{Status: 200}),
		"Count":      inject(geekflaretest.Fault{Count: -1}),
		`"/pong"`:    inject(geekflaretest.Fault{Endpoint: "/pong"}),
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("panic %s does not mention %s", got, cause)
				}
			}()
			mistake()
		}()
	}
}
