package clients

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mccutchen/go-httpbin/v2/httpbin"

	"github.com/steady-go/steady/policy"
)

// A probe is a request, and how many attempts the default policy gives it.
type probe struct {
	line, header, body string
	attempts           int32
}

func probes() []probe {
	var all []probe
	for _, path := range []string{
		"/get?a=1&a=2", "/headers", "/user-agent", "/html", "/image/png", "/encoding/utf8", "/bytes/0", "/bytes/100000?seed=1",
		"/redirect/3", "/absolute-redirect/2", "/relative-redirect/2", "/redirect/11", "/cookies/set?k=v", "/basic-auth/u/p",
		"/gzip", "/deflate", "/drip?duration=300ms&numbytes=6&delay=100ms", "/delay/300ms",
		"/stream/20", "/stream-bytes/100000?seed=1&chunk_size=999", "/sse?count=3&duration=200ms&delay=0",
		"/trailers?Checksum=abc", "/response-headers?Retry-After=soon", "/dump/request",
	} {
		all = append(all, probe{line: "GET " + path, attempts: 1})
	}
	for _, status := range []int{200, 201, 204, 301, 302, 304, 307, 400, 401, 403, 404, 409, 418, 422, 501, 505} {
		all = append(all, probe{line: fmt.Sprint("GET /status/", status), attempts: 1})
	}
	for _, status := range []int{408, 500, 502, 503, 504} {
		all = append(all, probe{line: fmt.Sprint("GET /status/", status), attempts: 3}, probe{line: fmt.Sprint("POST /status/", status), body: "x", attempts: 1})
	}
	return append(all,
		probe{line: "GET /status/429", attempts: 3},
		probe{line: "POST /status/429", body: "x", attempts: 3},
		probe{line: "HEAD /status/503", attempts: 3},
		probe{line: "GET /drip?duration=100ms&numbytes=4&delay=0&code=503", attempts: 3},
		probe{line: "HEAD /head", attempts: 1},
		probe{line: "OPTIONS /get", attempts: 1},
		probe{line: "DELETE /delete", attempts: 1},
		probe{line: "POST /post", header: "Content-Type: application/json", body: `{"a":1}`, attempts: 1},
		probe{line: "PATCH /patch", header: "Expect: 100-continue", body: "x", attempts: 1},
		probe{line: "PUT /put", header: "Content-Type: text/plain", body: strings.Repeat("x", 200_000), attempts: 1},
		probe{line: "POST /redirect-to?url=/post&status_code=307", header: "Content-Type: text/plain", body: "kept", attempts: 1},
		probe{line: "POST /redirect-to?url=/get&status_code=303", body: "dropped", attempts: 1},
		probe{line: "GET /gzip", header: "Accept-Encoding: gzip", attempts: 1},
		probe{line: "GET /range/100", header: "Range: bytes=10-19", attempts: 1},
		probe{line: "GET /etag/abc", header: `If-None-Match: "abc"`, attempts: 1},
	)
}

// An outcome is all that a caller can see of an answer.
type outcome struct {
	Status, Proto, URL, Body, Err string
	Header, Trailer               http.Header
	Length                        int64
	Encoding                      []string
	Unzipped                      bool
}

// clock matches what changes from one answer to the next by itself.
var clock = regexp.MustCompile(`"timestamp":\d+`)

func (p probe) through(t *testing.T, rt http.RoundTripper, origin string) outcome {
	method, path, _ := strings.Cut(p.line, " ")
	req, err := http.NewRequestWithContext(bounded(t), method, origin+path, strings.NewReader(p.body))
	if err != nil {
		t.Error(err)
		return outcome{}
	}
	if name, value, ok := strings.Cut(p.header, ": "); ok {
		req.Header.Set(name, value)
	}
	req.Header.Set("X-Forwarded-For", "192.0.2.1") // or httpbin echoes the client's port
	jar, _ := cookiejar.New(nil)
	resp, err := (&http.Client{Transport: rt, Jar: jar}).Do(req)
	if err != nil {
		return outcome{Err: err.Error()}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Errorf("%s: %v", p.line, err)
	}
	resp.Header.Del("Date")
	resp.Trailer.Del("Server-Timing")
	return outcome{
		Status: resp.Status, Proto: resp.Proto, URL: resp.Request.URL.String(), Body: clock.ReplaceAllString(string(body), ""),
		Header: resp.Header, Trailer: resp.Trailer, Length: resp.ContentLength, Encoding: resp.TransferEncoding, Unzipped: resp.Uncompressed,
	}
}

// counted counts the requests that pass through it.
type counted struct {
	http.RoundTripper
	n atomic.Int32
}

func (c *counted) RoundTrip(req *http.Request) (*http.Response, error) {
	c.n.Add(1)
	return c.RoundTripper.RoundTrip(req)
}

func TestEveryAnswerEqualsTheBareClients(t *testing.T) {
	for _, proto := range []string{"HTTP/1.1", "HTTP/2.0"} {
		t.Run(proto, func(t *testing.T) {
			server := httptest.NewUnstartedServer(httpbin.New())
			server.EnableHTTP2 = proto == "HTTP/2.0"
			server.StartTLS()
			defer server.Close()
			base := server.Client().Transport
			if got := (probe{line: "GET /get"}).through(t, base, server.URL); got.Proto != proto {
				t.Fatalf("got %+v", got)
			}
			var all sync.WaitGroup // t.Parallel would wait out the backoffs a few at a time
			defer all.Wait()
			for _, p := range probes() {
				all.Go(func() {
					t.Run(p.line, func(t *testing.T) {
						bare, ours := &counted{RoundTripper: base}, &counted{RoundTripper: base}
						want, got := p.through(t, bare, server.URL), p.through(t, steady(t, ours, policy.Default()), server.URL)
						if !reflect.DeepEqual(got, want) {
							t.Errorf("\n got %.600v\nwant %.600v", got, want)
						}
						if want.Err != "" && !strings.Contains(want.Err, "stopped after 10 redirects") {
							t.Errorf("the bare client failed: %s", want.Err)
						}
						if got, want := ours.n.Load(), p.attempts*bare.n.Load(); got != want {
							t.Errorf("sent %d requests, want %d", got, want)
						}
					})
				})
			}
		})
	}
}
