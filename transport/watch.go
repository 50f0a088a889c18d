package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// A watch enforces the timeouts on one attempt, from sending until the response
// body ends. It is the attempt's context, and its response body too.
//
// One timer serves all three timeouts. Progress does not touch it: when it fires
// it looks at the clock, and sets itself again if nothing is due. Idle time runs
// only while somebody waits on the server, so a caller who reads slowly is never
// cut, and a body that is never read or closed leaves no timer running.
type watch struct {
	context.Context
	cancel   context.CancelCauseFunc
	req      http.Request
	host     string
	idle     time.Duration
	deadline time.Time    // of the attempt or the call; zero: none
	limit    timeoutError // what that deadline is

	mu      sync.Mutex
	timer   *time.Timer
	due     time.Time // when the timer fires; zero: it is not set
	since   time.Time // the last progress, while somebody waits; else zero
	over    bool
	expired *timeoutError
	body    io.ReadCloser // the response's, until it is closed
	reader  io.Reader     // the same, for good
}

func newWatch(parent context.Context, c *call) *watch {
	now := c.clock()
	w := &watch{host: c.host, idle: c.timeout.Idle, since: now}
	w.Context, w.cancel = context.WithCancelCause(parent)
	if c.ownDeadline {
		w.deadline, w.limit = c.deadline, timeoutError{"total", c.timeout.Total}
	}
	if d := c.timeout.Attempt; d > 0 && (c.deadline.IsZero() || now.Add(d).Before(c.deadline)) {
		w.deadline, w.limit = now.Add(d), timeoutError{"attempt", d}
	}
	w.mu.Lock()
	w.arm(now)
	w.mu.Unlock()
	return w
}

func (w *watch) Deadline() (time.Time, bool) {
	if w.deadline.IsZero() {
		return w.Context.Deadline()
	}
	return w.deadline, true
}

func (w *watch) Err() error {
	err := w.Context.Err()
	if err != nil {
		if _, ours := context.Cause(w.Context).(*timeoutError); ours { //nolint:errorlint // set by check, never wrapped
			return context.DeadlineExceeded
		}
	}
	return err
}

// arm makes sure that the timer fires by the next time that something is due.
func (w *watch) arm(now time.Time) {
	next := w.deadline
	if w.idle > 0 && !w.since.IsZero() {
		next = earlier(next, w.since.Add(w.idle))
	}
	if next.IsZero() || !w.due.IsZero() && !next.Before(w.due) {
		return
	}
	w.due = next
	if w.timer == nil {
		w.timer = time.AfterFunc(next.Sub(now), w.check)
	} else {
		w.timer.Reset(next.Sub(now))
	}
}

func (w *watch) check() {
	w.mu.Lock()
	now := time.Now()
	w.due = time.Time{}
	switch {
	case w.over:
	case !w.deadline.IsZero() && !now.Before(w.deadline):
		w.expired = &w.limit
	case w.idle > 0 && !w.since.IsZero() && now.Sub(w.since) >= w.idle:
		w.expired = &timeoutError{"idle", w.idle}
	default:
		w.arm(now)
	}
	expired := w.expired
	w.mu.Unlock()
	if expired != nil {
		w.cancel(expired)
		_ = w.closeBody() // for a body that does not watch its context
	}
}

// progress notes that bytes moved.
func (w *watch) progress() {
	w.mu.Lock()
	if !w.since.IsZero() {
		w.since = time.Now()
	}
	w.mu.Unlock()
}

// end stops the watch and its context. It returns the timeout that came first, if any.
func (w *watch) end() *timeoutError {
	w.mu.Lock()
	w.over = true
	if w.timer != nil {
		w.timer.Stop()
	}
	expired := w.expired
	w.mu.Unlock()
	if expired != nil {
		w.cancel(expired)
	} else {
		w.cancel(nil)
	}
	return expired
}

// explain ends the watch, and returns our timeout in place of the error that it
// caused: HTTP/2 would call it a cancellation.
func (w *watch) explain(err error) error {
	if expired := w.end(); expired != nil {
		return expired
	}
	if !w.deadline.IsZero() && !time.Now().Before(w.deadline) { // the base kept to Deadline by itself
		return &w.limit
	}
	return err
}

// explainAttempt is explain, but keeps what layers beyond a foreign one know:
// above all, whether they sent the request.
func (w *watch) explainAttempt(err error) error {
	why := w.explain(err)
	_, ours := why.(*timeoutError) //nolint:errorlint // explain returns it bare
	if inner, ok := errors.AsType[*Error](err); ok && ours && inner.within == w.Value(attemptKey{}) {
		timedOut := *inner
		timedOut.Err, timedOut.ended = why, nil
		return &timedOut
	}
	return why
}

func (w *watch) roundTrip(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	w.req = *req.WithContext(w)
	w.watchUpload(&w.req)
	keep := false
	defer func() {
		if !keep {
			_ = w.end()
		}
	}()
	resp, err := tidy(next.RoundTrip(&w.req))
	if err != nil {
		return nil, w.explainAttempt(err)
	}
	if resp.Request == &w.req {
		resp.Request = req
	}
	if resp.Body == http.NoBody {
		return resp, nil
	}

	conn, writable := resp.Body.(io.ReadWriteCloser)
	upgraded := writable && resp.StatusCode == http.StatusSwitchingProtocols
	w.mu.Lock()
	w.since = time.Time{}
	if upgraded {
		w.over = true
		if w.timer != nil {
			w.timer.Stop()
		}
		resp.Body = &upgradedBody{conn, w}
	} else {
		w.body, w.reader = resp.Body, resp.Body
		resp.Body = (*watchedBody)(w)
	}
	w.mu.Unlock()
	keep = true
	return resp, nil
}

func (w *watch) closeBody() error {
	w.mu.Lock()
	body := w.body
	w.body = nil
	w.mu.Unlock()
	if body == nil {
		return nil
	}
	return body.Close()
}
