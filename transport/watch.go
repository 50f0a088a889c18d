package transport

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/steady-go/steady/internal/alarm"
)

// A watch enforces the timeouts on one attempt, from sending until the response
// body ends. It is the attempt's context, and its response body too.
//
// One alarm serves all three timeouts. Progress does not touch it: when it rings
// the watch looks at the clock, and sets it again if nothing is due. Idle time runs
// only while somebody waits on the server, so a caller who reads slowly is never
// cut, and a body that is never read or closed leaves no timer running.
type watch struct {
	context.Context
	cancel context.CancelCauseFunc
	req    http.Request
	host   string
	start  time.Time // the other times count from here, which is cheaper to read
	idle   time.Duration
	// deadline is the attempt's or the call's, or never. limit says which.
	deadline time.Duration
	limit    timeoutError

	mu      sync.Mutex
	alarm   *alarm.Alarm  // until the watch is over
	due     time.Duration // the alarm rings by then, or never
	since   time.Duration // the last progress, or never while nobody waits
	over    bool
	closed  bool
	expired *timeoutError
	body    io.ReadCloser // the response's
}

const never time.Duration = math.MaxInt64

func newWatch(parent context.Context, c *call) *watch {
	w := &watch{host: c.host, start: c.clock(), idle: span(c.timeout.Idle), deadline: never, due: never}
	w.Context, w.cancel = context.WithCancelCause(parent)
	left := never
	if !c.deadline.IsZero() {
		left = c.deadline.Sub(w.start)
	}
	if c.ownDeadline {
		w.deadline, w.limit = left, timeoutError{"total", c.timeout.Total}
	}
	if d := c.timeout.Attempt; d > 0 && d < left {
		w.deadline, w.limit = d, timeoutError{"attempt", d}
	}
	w.mu.Lock()
	w.arm(0)
	w.mu.Unlock()
	return w
}

func (w *watch) now() time.Duration { return time.Since(w.start) }

func (w *watch) Deadline() (time.Time, bool) {
	if w.deadline == never {
		return w.Context.Deadline()
	}
	return w.start.Add(w.deadline), true
}

func (w *watch) Err() error {
	err := w.Context.Err()
	if err != nil {
		if _, ours := context.Cause(w.Context).(*timeoutError); ours { //nolint:errorlint // set by Ring, never wrapped
			return context.DeadlineExceeded
		}
	}
	return err
}

// idleAt returns when the idle timeout passes unless there is progress, or never.
func (w *watch) idleAt() time.Duration {
	if w.idle == 0 || w.since == never {
		return never
	}
	return w.since + w.idle
}

// arm makes sure that the alarm rings by the next time that something is due.
func (w *watch) arm(now time.Duration) {
	next := min(w.deadline, w.idleAt())
	if next >= w.due {
		return
	}
	w.due = next
	if w.alarm == nil {
		w.alarm = alarm.New(w, w.start.Add(now), next-now)
	} else {
		w.alarm.Set(w.start.Add(now), next-now)
	}
}

// Ring implements [alarm.Listener].
func (w *watch) Ring(*alarm.Alarm) {
	w.mu.Lock()
	now := w.now()
	w.due = never
	switch {
	case w.over:
	case now >= w.deadline:
		w.expired = &w.limit
	case now >= w.idleAt():
		w.expired = &timeoutError{"idle", w.idle}
	default:
		w.arm(now)
	}
	expired := w.expired
	var body io.Closer
	if expired != nil {
		body = w.takeBody()
	}
	w.mu.Unlock()
	if expired != nil {
		w.cancel(expired)
	}
	if body != nil { // it may not watch its context
		body.Close()
	}
}

// takeBody returns the response's body to the first who means to close it.
func (w *watch) takeBody() io.Closer {
	if w.body == nil || w.closed {
		return nil
	}
	w.closed = true
	return w.body
}

// progress notes that bytes moved.
func (w *watch) progress() {
	w.mu.Lock()
	if w.since != never {
		w.since = w.now()
	}
	w.mu.Unlock()
}

// end stops the watch and its context. It returns the timeout that came first, if any.
func (w *watch) end() *timeoutError {
	w.mu.Lock()
	w.stop()
	expired := w.expired
	w.mu.Unlock()
	if expired != nil {
		w.cancel(expired)
	} else {
		w.cancel(nil)
	}
	return expired
}

func (w *watch) stop() {
	w.over, w.since = true, never
	if w.alarm != nil {
		w.alarm.Release()
		w.alarm = nil
	}
}

// explain ends the watch, and returns our timeout in place of the error that it
// caused: HTTP/2 would call it a cancellation.
func (w *watch) explain(err error) error {
	if expired := w.end(); expired != nil {
		return expired
	}
	if w.now() >= w.deadline { // the base kept to Deadline by itself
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
	w.since = never
	if upgraded {
		w.stop()
		resp.Body = &upgradedBody{conn, w}
	} else {
		w.body, resp.Body = resp.Body, (*watchedBody)(w)
	}
	w.mu.Unlock()
	keep = true
	return resp, nil
}
