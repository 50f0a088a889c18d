package main

import (
	"context"
	"net/http"
	"time"

	"github.com/steady-go/steady/geekflare"
)

// A flight lets a batch stop without wasting credits. Cancelling a call that is
// queued or backing off costs nothing, but one on the wire is paid for whether or
// not anyone waits. So a call follows the batch's stop only while it is grounded.
//
// Hooks and the base transport run on the caller's goroutine, so it needs no lock.
type flight struct {
	sending context.Context
	cancel  context.CancelFunc
	detach  func() bool // from sending; nil while on the wire

	turnedBack bool // the stop came as it was about to be sent
	sentAt     time.Time
	usage      geekflare.Usage // of the latest answer
	credits    int             // over all attempts
}

type flightKey struct{}

// newFlight returns the context for a call. It ends with waiting and, unless the
// call is on the wire, with sending.
func newFlight(waiting, sending context.Context) (context.Context, *flight) {
	ctx, cancel := context.WithCancel(waiting)
	f := &flight{sending: sending, cancel: cancel, usage: geekflare.ParseUsage(nil)}
	f.ground()
	return context.WithValue(ctx, flightKey{}, f), f
}

func flightOf(ctx context.Context) *flight { return ctx.Value(flightKey{}).(*flight) }

func (f *flight) ground() { f.detach = context.AfterFunc(f.sending, f.cancel) }

// takeOff reports whether the call may be sent.
func (f *flight) takeOff() bool {
	detach := f.detach
	f.detach = nil
	return detach == nil || detach()
}

func (f *flight) end() {
	f.takeOff()
	f.cancel()
}

// A runway is the base transport, which sees each attempt as it leaves the queues.
type runway struct{ next http.RoundTripper }

func (r runway) RoundTrip(req *http.Request) (*http.Response, error) {
	f := flightOf(req.Context())
	if !f.takeOff() {
		f.turnedBack = true
		f.cancel()
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, context.Canceled
	}
	f.sentAt = time.Now()
	resp, err := r.next.RoundTrip(req)
	if err == nil {
		f.usage = geekflare.ParseUsage(resp.Header)
		f.credits += max(f.usage.CreditsUsed, 0)
	}
	return resp, err
}
