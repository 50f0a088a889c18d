package geekflaretest_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/steady-go/steady/geekflare/geekflaretest"
)

func TestCountedFaultsPlayOutInOrder(t *testing.T) {
	bubble(t, geekflaretest.Config{}, func(t *testing.T, srv *geekflaretest.Server) {
		srv.Inject(geekflaretest.Fault{Count: 2})
		srv.Inject(geekflaretest.Fault{Count: 1, Status: 504, Message: "DNSSEC_TIMEOUT"})
		for _, want := range []string{"Internal Server Error", "Internal Server Error", "DNSSEC_TIMEOUT", ""} {
			equal(t, "message", call(t, srv, "/dnssec").body.Message, want)
		}
		equal(t, "statuses", srv.Stats().ByStatus, map[int]int{500: 2, 504: 1, 200: 1})
	})
}

func TestFaultStrikesOnlyItsEndpointAndTargetUntilCleared(t *testing.T) {
	bubble(t, geekflaretest.Config{}, func(t *testing.T, srv *geekflaretest.Server) {
		srv.Inject(geekflaretest.Fault{Endpoint: "/brokenlink", Target: "https://example.com", Message: "CRAWL_FAILED", Details: "No route."})
		for range 3 {
			equal(t, "other endpoint", call(t, srv, "/up").status, 200)
			equal(t, "other target", send(t, srv, request(t, "/brokenlink", `{"url":"example.org"}`)).status, 200)
			equal(t, "struck", call(t, srv, "/brokenlink").body.Details, "No route.")
		}
		srv.ClearFaults()
		equal(t, "cleared", call(t, srv, "/brokenlink").status, 200)
	})
}

func TestThrottledRequestDoesNotUseUpAFault(t *testing.T) {
	bubble(t, geekflaretest.Config{PerSecond: 1}, func(t *testing.T, srv *geekflaretest.Server) {
		call(t, srv, "/up")
		srv.Inject(geekflaretest.Fault{Count: 1})
		equal(t, "over the limit", call(t, srv, "/up").status, 429)
		time.Sleep(time.Second)
		equal(t, "next window", call(t, srv, "/up").status, 500)
	})
}

func TestOnlyFailuresOfTheTargetAreCharged(t *testing.T) {
	for status, want := range map[int]string{
		408: "5|4|1|2|7", 422: "5|4|1|2|7", 401: "5|4|1|0|9", 429: "5|4|1|0|9", 503: "5|4|1|0|9",
	} {
		bubble(t, geekflaretest.Config{PerSecond: 5, Credits: 9}, func(t *testing.T, srv *geekflaretest.Server) {
			srv.Inject(geekflaretest.Fault{Status: status})
			a := call(t, srv, "/ping")
			equal(t, "apiCode", a.body.APICode, status)
			equal(t, "headers", a.five(), want)
		})
	}
}

func TestGatewayOutageLastsItsSpanAndUsesNoQuota(t *testing.T) {
	bubble(t, geekflaretest.Config{PerSecond: 1}, func(t *testing.T, srv *geekflaretest.Server) {
		srv.Inject(geekflaretest.Fault{Kind: geekflaretest.Gateway, After: time.Second, For: 30500 * ms})
		time.Sleep(time.Second - 1)
		equal(t, "before", call(t, srv, "/up").status, 200)
		for _, pause := range []time.Duration{1, 30500*ms - 1} {
			time.Sleep(pause)
			if a := call(t, srv, "/up"); a.status != 502 || a.five() != "||||" || a.raw[0] != '<' {
				t.Errorf("during: %d %v %s", a.status, a.header, a.raw)
			}
		}
		time.Sleep(time.Nanosecond)
		equal(t, "after, in the same window", call(t, srv, "/up").status, 200)
	})
}

func TestLostConnectionsSayWhetherTheRequestWasSent(t *testing.T) {
	for kind, want := range map[geekflaretest.FaultKind]struct {
		op      string
		credits int
		took    time.Duration
	}{
		geekflaretest.Refuse: {"dial", 0, 0},
		geekflaretest.Drop:   {"read", 2, time.Minute},
	} {
		cfg := geekflaretest.Config{Processing: func(string) time.Duration { return time.Minute }}
		bubble(t, cfg, func(t *testing.T, srv *geekflaretest.Server) {
			srv.Inject(geekflaretest.Fault{Kind: kind})
			start := time.Now()
			_, err := srv.RoundTrip(request(t, "/ping", site))
			if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != want.op {
				t.Errorf("got %v, want a %s error", err, want.op)
			}
			equal(t, "time", time.Since(start), want.took)
			equal(t, "credits", srv.Stats().CreditsCharged, want.credits)
			equal(t, "statuses", srv.Stats().ByStatus, map[int]int{0: 1})
		})
	}
}

func TestHangIsChargedAndEndsWithTheContextOrClose(t *testing.T) {
	bubble(t, geekflaretest.Config{}, func(t *testing.T, srv *geekflaretest.Server) {
		srv.Inject(geekflaretest.Fault{Kind: geekflaretest.Hang})
		equal(t, "error", giveUpAfter(t, srv, time.Hour), context.DeadlineExceeded)

		time.AfterFunc(time.Minute, srv.Close)
		for _, op := range []string{"read", "dial"} {
			err := giveUpAfter(t, srv, time.Hour)
			if got, ok := errors.AsType[*net.OpError](err); !ok || got.Op != op {
				t.Errorf("got %v, want a %s error", err, op)
			}
		}
		equal(t, "credits", srv.Stats().CreditsCharged, 4)
	})
}
