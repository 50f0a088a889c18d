package transport_test

import (
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// backoffGaps returns the delays of a call whose every attempt gets step.
func backoffGaps(t *testing.T, r policy.Retry, step tripper) (gaps []time.Duration) {
	base := newStub(step)
	getThings(t.Context(), t, retrying(base, r))
	at := base.times()
	for i := 1; i < len(at); i++ {
		gaps = append(gaps, at[i]-at[i-1])
	}
	return gaps
}

func TestBackoffGrowsToItsMaximumAndOutlastsFifteenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const m = time.Minute
		r := policy.Retry{MaxAttempts: 7, MaxElapsed: policy.Unlimited,
			Backoff: policy.Backoff{Initial: m, Max: 10 * m, Jitter: policy.Jitter{Ratio: policy.None}}}
		if got, want := backoffGaps(t, r, reply(500)), []time.Duration{m, 2 * m, 4 * m, 8 * m, 10 * m, 10 * m}; !slices.Equal(got, want) {
			t.Errorf("delays %v, want %v", got, want)
		}
	})
}

func TestDelayStaysBetweenItsBaseAndItsJitter(t *testing.T) {
	const s = time.Second
	for name, tc := range map[string]struct {
		backoff     policy.Backoff
		step        tripper
		least, most time.Duration
	}{
		"ratio":           {policy.Backoff{Initial: s, Multiplier: 1}, reply(500), s, s + s/2},
		"duration":        {policy.Backoff{Initial: s, Multiplier: 1, Jitter: policy.Jitter{Max: 3 * s}}, reply(500), s, 4 * s},
		"on a hint":       {policy.Backoff{Initial: s, Multiplier: 1}, reply(429, "Retry-After", "20"), 20 * s, 21 * s},
		"huge multiplier": {policy.Backoff{Initial: s, Multiplier: 1e300, Max: time.Hour}, reply(500), s, 90 * time.Minute},
		"one nanosecond":  {policy.Backoff{Initial: 1, Max: 1}, reply(500), 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := policy.Retry{MaxAttempts: 200, Backoff: tc.backoff, MaxElapsed: policy.Unlimited, Budget: policy.Budget{Ratio: policy.Unlimited}}
				gaps := backoffGaps(t, r, tc.step)
				least, most := slices.Min(gaps), slices.Max(gaps)
				if len(gaps) != 199 || least < tc.least || most > tc.most || most-least < (tc.most-tc.least)/2 {
					t.Errorf("%d delays from %v to %v, want them spread from %v to %v", len(gaps), least, most, tc.least, tc.most)
				}
			})
		})
	}
}

func TestLargestBackoffDoesNotWrapAround(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := policy.Retry{Backoff: policy.Backoff{Initial: math.MaxInt64, Max: math.MaxInt64, Jitter: policy.Jitter{Ratio: 1}}}
		getThings(t.Context(), t, retrying(reply(500), r)).ends(t, 500, 1, transport.StopMaxElapsed)
	})
}

func TestCustomScheduleIsMadeAtEachCallsFirstRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made atomic.Int32
		r := everySecond
		r.MaxAttempts = 10
		r.Backoff.Schedule = func() backoff.BackOff {
			made.Add(1)
			return backoff.WithMaxRetries(backoff.NewConstantBackOff(3*time.Second), 2)
		}
		getThings(t.Context(), t, retrying(reply(200), r))
		rt := retrying(reply(500), r)
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() {
				x := getThings(t.Context(), t, rt)
				x.ends(t, 500, 3, transport.StopMaxAttempts)
				x.lasted(t, 6*time.Second)
			})
		}
		callers.Wait()
		if made.Load() != 5 {
			t.Errorf("made %d schedules for 5 failing calls", made.Load())
		}
	})
}

func TestNestedRetriesKeepTheirOwnSchedules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer := everySecond
		outer.Backoff.Initial = 10 * time.Second
		x := getThings(t.Context(), t, transport.Chain(reply(500), transport.Retry(outer), transport.Retry(everySecond)))
		x.ends(t, 500, 9, transport.StopMaxAttempts)
		x.lasted(t, 26*time.Second)
	})
}

func TestServerHintIsTheFloorOfTheDelay(t *testing.T) {
	const s = time.Second
	now := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // where a bubble's clock starts
	skewed := now.Add(-time.Hour)
	unix := func(at time.Time) string { return strconv.FormatInt(at.Unix(), 10) }
	// A bubble's own epoch is too small to tell from a count of seconds.
	server := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	date := server.Format(http.TimeFormat)
	for name, tc := range map[string]struct {
		header []string
		want   time.Duration
	}{
		"seconds":           {[]string{"Retry-After", "7"}, 7 * s},
		"fraction":          {[]string{"Retry-After", "2.493"}, 2493 * time.Millisecond},
		"below the backoff": {[]string{"Retry-After", "0.493"}, s},
		"Go duration":       {[]string{"Retry-After", "1m0s"}, time.Minute},
		"date":              {[]string{"Retry-After", now.Add(9 * s).Format(http.TimeFormat)}, 9 * s},
		"date, clock off":   {[]string{"Retry-After", skewed.Add(9 * s).Format(http.TimeFormat), "Date", skewed.Format(http.TimeFormat)}, 9 * s},
		"words":             {[]string{"Retry-After", "soon"}, s},
		"negative":          {[]string{"Retry-After", "-5"}, s},
		"NaN":               {[]string{"Retry-After", "NaN"}, s},
		"Inf":               {[]string{"Retry-After", "Inf"}, s},
		"quota left":        {[]string{"X-RateLimit-Remaining", "4000", "X-RateLimit-Reset", "2100"}, s},
		"quota spent":       {[]string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "12"}, 12 * s},
		"both":              {[]string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "50", "Retry-After", "3"}, 3 * s},
		"epoch":             {[]string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", unix(server.Add(8 * s)), "Date", date}, 8 * s},
		"epoch just passed": {[]string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", unix(server.Add(-s)), "Date", date}, s},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := everySecond
				r.MaxWait = time.Minute
				x := getThings(t.Context(), t, retrying(newStub(reply(429, tc.header...), reply(200)), r))
				x.ends(t, 200, 2, transport.StopSuccess)
				if x.took != tc.want || x.Backoff != tc.want {
					t.Errorf("waited %v and reported %v, want %v", x.took, x.Backoff, tc.want)
				}
			})
		})
	}
}

func TestWaitFoundInTheBodyIsAHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inBody := func(a classify.Attempt) classify.Verdict {
			v := classify.Default(a)
			v.Wait, _ = time.ParseDuration(string(a.Peek()))
			return v
		}
		base := newStub(replyBody(429, "4s"), reply(200))
		getThings(t.Context(), t, transport.Chain(base, transport.Retry(everySecond), transport.Classify(inBody, nil))).lasted(t, 4*time.Second)
	})
}

func TestHintBeyondMaxWaitEndsTheCallAtOnce(t *testing.T) {
	for _, hint := range []string{"31", "259200", "9223372037", strings.Repeat("9", 400)} {
		synctest.Test(t, func(t *testing.T) {
			x := getThings(t.Context(), t, newTransport(t, reply(429, "Retry-After", hint), policy.Default()))
			x.ends(t, 429, 1, transport.StopMaxWait)
			x.lasted(t, 0)
		})
	}
}

func TestRetryThatCannotHappenInTimeIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		base, retry := reply(429, "Retry-After", "30"), transport.Retry(everySecond)
		for _, x := range []exchange{
			getThings(ctx, t, transport.Chain(base, retry)),
			getThings(t.Context(), t, transport.Chain(base, retry, transport.Timeout(policy.Timeout{Total: 5 * time.Second}))),
		} {
			x.ends(t, 429, 1, transport.StopDeadline)
			x.lasted(t, 0)
		}
	})
}

func TestNoAttemptStartsAfterMaxElapsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := everySecond
		r.MaxAttempts, r.MaxElapsed = 100, 3500*time.Millisecond
		x := getThings(t.Context(), t, retrying(reply(500), r))
		x.ends(t, 500, 4, transport.StopMaxElapsed)
		x.lasted(t, 3*time.Second)

		slowHook := transport.WithHooks(transport.Hooks{Retry: func(context.Context, transport.RetryEvent) { time.Sleep(time.Minute) }})
		rt := newTransport(t, reply(500), policy.Policy{Settings: policy.Settings{Retry: r}}, slowHook)
		getThings(t.Context(), t, rt).ends(t, 500, 1, transport.StopMaxElapsed)
	})
}

func TestCancellationEndsTheBackoffAndKeepsTheFailure(t *testing.T) {
	for detail, step := range map[string]tripper{"last status 500": reply(500), "connection refused": failWith(errDial)} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Millisecond, cancel)
			x := getThings(ctx, t, retrying(step, everySecond))
			x.ends(t, 0, 1, transport.StopCanceled)
			x.lasted(t, time.Millisecond)
			errorMatches(t, x.err, context.Canceled, true)
			if !strings.Contains(x.err.Error(), detail) {
				t.Errorf("%q lacks %q", x.err, detail)
			}
		})
	}
}

func TestDeadlineAndNetworkErrorAreBothReachable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
		defer cancel()
		x := postThing(ctx, t, retrying(failWith(errDial), everySecond))
		x.ends(t, 0, 2, transport.StopDeadline)
		errorMatches(t, x.err, context.DeadlineExceeded, true)
		errorMatches(t, x.err, transport.ErrOutcomeUnknown, false)
		if _, ok := errors.AsType[*net.OpError](x.err); !ok {
			t.Errorf("%v hides the dial error", x.err)
		}
	})
}
