package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"
)

// The kinds of [Error], for [errors.Is]. One error may match several.
var (
	// ErrCircuitOpen: the host's breaker is open, and the attempt was not sent.
	ErrCircuitOpen = errors.New("circuit open")
	// ErrRateLimited: the caller could not wait as long as a limit or a hold
	// requires, and the attempt was not sent.
	ErrRateLimited = errors.New("rate limited")
	// ErrQueueFull: too many callers are waiting, and the attempt was not sent.
	ErrQueueFull = errors.New("queue full")
	// ErrTimeout: one of the policy's timeouts passed. Such an error also matches
	// [context.DeadlineExceeded]; the caller's own deadline matches only that.
	ErrTimeout = errors.New("timeout")
	// ErrOutcomeUnknown: a request that is not idempotent may have reached the
	// server, and got no answer. Find out whether it took effect before you send
	// it again.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// An Error is a call that ended without a response, or a body that a timeout
// cut. [errors.Is] and [errors.As] see through it to each of its causes: the
// kinds above, the context's error and the last attempt's. Its text holds no
// query string or userinfo.
type Error struct {
	// Host is the request's, in lower case and without a default port.
	Host string
	// RetryAt is the earliest time worth trying again. Zero: not known.
	RetryAt time.Time
	// Err is the last attempt's error, if there was one.
	Err error

	what       string
	kind       error // a refusal's sentinel
	ended      error // why the caller stopped waiting
	retryIn    time.Duration
	lastStatus int
	unanswered bool
	stats      Stats
	within     *attempt // of the layers outside a foreign one, if any
}

var (
	// A quoted URL's query runs to the closing quote, spaces and all.
	quotedQuery     = regexp.MustCompile(`("[^"\s?]*/[^"\s?]*)\?(?:\\.|[^"\\])*`)
	userinfoOrQuery = regexp.MustCompile(`(//)[^/\s"]*@|\?\S*[^\s;:,]`)
)

// redact drops the userinfo and the query of each URL in another error's text.
func redact(text string) string {
	return userinfoOrQuery.ReplaceAllString(quotedQuery.ReplaceAllString(text, "$1"), "$1")
}

func (e *Error) Error() string {
	if e.what == "" && e.Err != nil && !e.unanswered { // a refusal from beyond a foreign layer says it all
		return redact(e.Err.Error())
	}
	var b strings.Builder
	b.WriteString(cmp.Or(e.what, "request failed"))
	if e.Host != "" {
		b.WriteString(" for " + e.Host)
	}
	if e.retryIn > 0 {
		fmt.Fprintf(&b, ", next try in %v", roughly(e.retryIn))
	}
	if n := e.stats.Attempts; n > 1 {
		fmt.Fprintf(&b, ", after %d attempts", n)
	}
	if e.lastStatus != 0 {
		fmt.Fprintf(&b, ", last status %d", e.lastStatus)
	}
	if e.ended != nil && !errors.Is(e.Err, e.ended) && !sameTimeout(e.Err, e.ended) {
		b.WriteString(": " + e.ended.Error())
	}
	if e.Err != nil {
		b.WriteString(": " + e.Err.Error())
	}
	if e.unanswered && !errors.Is(e.Err, ErrOutcomeUnknown) {
		b.WriteString("; outcome unknown: check whether the request took effect before sending it again")
	}
	return redact(b.String())
}

func sameTimeout(a, b error) bool {
	return errors.Is(a, ErrTimeout) && errors.Is(b, ErrTimeout) && a.Error() == b.Error()
}

// roughly rounds d up, so that whoever obeys the text is not early.
func roughly(d time.Duration) time.Duration {
	unit := time.Second
	if d < unit {
		unit = time.Millisecond
	}
	return (d + unit - 1).Truncate(unit)
}

// Unwrap returns the error's causes.
func (e *Error) Unwrap() []error {
	var all []error
	for _, err := range []error{e.kind, e.Err, e.ended} {
		if err != nil {
			all = append(all, err)
		}
	}
	if e.unanswered {
		all = append(all, ErrOutcomeUnknown)
	}
	return all
}

// Timeout reports whether time ran out. [net/url.Error] asks only its outermost
// cause.
func (e *Error) Timeout() bool {
	netErr, ok := errors.AsType[net.Error](e.Err)
	return ok && netErr.Timeout() || errors.Is(e, context.DeadlineExceeded)
}

// causes is an error and another behind it. It is used by pointer, since
// errors.Is would panic on comparing values that hold a slice.
type causes [2]error

func (c *causes) Error() string   { return c[0].Error() + ": " + c[1].Error() }
func (c *causes) Unwrap() []error { return c[:] }

// A timeoutError names the setting whose time ran out.
type timeoutError struct {
	setting string
	limit   time.Duration
}

func (e *timeoutError) Error() string { return fmt.Sprintf("%s timeout of %v", e.setting, e.limit) }
func (e *timeoutError) Timeout() bool { return true }

// Temporary completes [net.Error].
func (e *timeoutError) Temporary() bool { return true }

func (e *timeoutError) Is(target error) bool {
	return target == ErrTimeout || target == context.DeadlineExceeded
}

// refuse returns the result of an attempt that was not made.
func (c *call) refuse(why Stop, what string, err error) result {
	return result{
		err:     &Error{Host: c.host, what: what, Err: err},
		verdict: local(string(why)),
		refusal: why,
	}
}

// turnAway is refuse for a breaker or a limit, which may know when to come back.
func (c *call) turnAway(why Stop, kind error, retryIn time.Duration) result {
	res := c.refuse(why, kind.Error(), nil)
	res.err.kind = kind
	if retryIn > 0 {
		res.err.RetryAt, res.err.retryIn = c.clock().Add(retryIn), retryIn
	}
	c.reportRefusal(&res)
	return res
}

// abandon is refuse for a call that has ended.
func (c *call) abandon(why error) result {
	res := c.refuse(stopFor(why), "gave up waiting", nil)
	res.err.ended = why
	return res
}

// invalid is refuse for a request that can never be sent.
func (c *call) invalid(part string, err error) result {
	return c.refuse(StopPermanent, "bad "+part, err)
}
