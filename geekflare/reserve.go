package geekflare

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// recheckEvery is how often a balance that is at the reserve is asked for again.
const recheckEvery = 10 * time.Second

// checkReserve refuses a call that would break the reserve. Nothing is sent then,
// so no answer would ever show a top-up: now and then a refused caller asks.
func (t *Transport) checkReserve(c *call) error {
	a := &t.account
	if a.reserve == 0 {
		return nil
	}
	a.mu.Lock()
	err := a.shortfall(c)
	ask := err != nil && time.Since(a.askedAt) >= recheckEvery
	if ask {
		a.askedAt = time.Now()
	}
	a.mu.Unlock()
	if !ask {
		return err
	}
	c.exempt = t.askBalance(c.Context)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.shortfall(c)
}

// askBalance sends a request with no target, whose 400 costs nothing and carries
// the balance. It reports whether that 400 came without one, in which case only
// a real call can find out.
func (t *Transport) askBalance(ctx context.Context) (useless bool) {
	ctx = transport.WithRetry(ctx, func(r *policy.Retry) { r.MaxAttempts = 1 })
	c := &call{Context: ctx, transport: t, endpoint: "/up", free: true, exempt: true}
	req, err := http.NewRequestWithContext(c, http.MethodPost, t.base.JoinPath(c.endpoint).String(), strings.NewReader("{}"))
	if err != nil {
		return false
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := t.api.RoundTrip(req)
	t.account.warn(c)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10) // so that the connection is kept
	return resp.StatusCode == http.StatusBadRequest && ParseUsage(resp.Header).CreditsRemaining < 0
}
