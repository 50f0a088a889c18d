package geekflaretest_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

func requestTo(t *testing.T, baseURL, path string) *http.Request {
	t.Helper()
	req := request(t, path, site)
	req.URL.Scheme, req.URL.Host, _ = strings.Cut(baseURL, "://")
	return req
}

func TestLoopbackAnswersAndFailsAsScripted(t *testing.T) {
	srv := geekflaretest.New(geekflaretest.Config{Credits: 9})
	defer srv.Close()
	url := srv.Start()
	equal(t, "second Start", srv.Start(), url)
	wire := new(http.Transport)

	equal(t, "success", send(t, wire, requestTo(t, url, "/ping")).five(), "1000|999|1|2|7")
	srv.Inject(geekflaretest.Fault{Kind: geekflaretest.Gateway, Status: 503, Count: 1})
	equal(t, "gateway", send(t, wire, requestTo(t, url, "/ping")).status, 503)
	for _, kind := range []geekflaretest.FaultKind{geekflaretest.Drop, geekflaretest.Refuse} {
		srv.Inject(geekflaretest.Fault{Kind: kind, Count: 1})
		if _, err := wire.RoundTrip(requestTo(t, url, "/ping")); err == nil {
			t.Errorf("fault kind %d gave an answer", kind)
		}
	}
	equal(t, "credits", srv.Stats().CreditsCharged, 4)
}

func TestCloseReleasesAHungLoopbackRequest(t *testing.T) {
	arrived := make(chan struct{})
	srv := geekflaretest.New(geekflaretest.Config{Processing: func(string) time.Duration {
		close(arrived)
		return 0
	}})
	srv.Inject(geekflaretest.Fault{Kind: geekflaretest.Hang})
	req := requestTo(t, srv.Start(), "/up")
	go func() {
		<-arrived
		srv.Close()
	}()
	if _, err := new(http.Transport).RoundTrip(req); err == nil {
		t.Error("a hung request was answered")
	}
	srv.Close()
	equal(t, "in flight", srv.Stats().InFlight, 0)
}

func TestHandlerServesHTTP2BehindAPrefix(t *testing.T) {
	srv := geekflaretest.New(geekflaretest.Config{})
	listener := httptest.NewUnstartedServer(http.StripPrefix("/v1", srv))
	listener.EnableHTTP2 = true
	listener.StartTLS()
	defer listener.Close()

	resp, err := listener.Client().Do(requestTo(t, listener.URL, "/v1/up"))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	equal(t, "answer", resp.Proto+" "+resp.Status, "HTTP/2.0 200 OK")
	equal(t, "endpoints", srv.Stats().ByEndpoint, map[string]int{"/up": 1})
}
