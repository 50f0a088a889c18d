package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// cloning is a foreign layer that sends a copy of the request.
func cloning(next http.RoundTripper) http.RoundTripper {
	return tripper(func(req *http.Request) (*http.Response, error) { return next.RoundTrip(req.Clone(req.Context())) })
}

// swapping is a foreign layer that returns a response of its own making.
func swapping(next http.RoundTripper) http.RoundTripper {
	return tripper(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		if err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: resp.StatusCode, Header: resp.Header, Body: io.NopCloser(strings.NewReader(string(body)))}, nil
	})
}

// eachOrder runs test on a new chain for every order of our layers and a foreign one.
func eachOrder(t *testing.T, foreign transport.Layer, test func(t *testing.T, chain func(http.RoundTripper) http.RoundTripper)) {
	makers := map[string]func() transport.Layer{
		"retry":   func() transport.Layer { return transport.Retry(everySecond) },
		"timeout": func() transport.Layer { return transport.Timeout(policy.Timeout{Attempt: time.Minute}) },
		"breaker": func() transport.Layer { return transport.Breaker(policy.Breaker{Consecutive: 10}) },
		"rate":    func() transport.Layer { return transport.RateLimit(policy.RateLimit{Rate: 100, Learn: true}) },
		"slots":   func() transport.Layer { return transport.Concurrency(policy.Concurrency{Max: 1}) },
		"foreign": func() transport.Layer { return foreign },
	}
	var grow func(order []string)
	grow = func(order []string) {
		for name := range makers {
			if !slices.Contains(order, name) && !t.Failed() {
				grow(append(slices.Clip(order), name))
			}
		}
		if len(order) < len(makers) {
			return
		}
		synctest.Test(t, func(t *testing.T) {
			test(t, func(base http.RoundTripper) http.RoundTripper {
				var layers []transport.Layer
				for _, name := range order {
					layers = append(layers, makers[name]())
				}
				return transport.Chain(base, layers...)
			})
			if t.Failed() {
				t.Logf("in the order %v", order)
			}
		})
	}
	grow(nil)
}

func TestLayersRetryAndCloseBodiesInAnyOrder(t *testing.T) {
	for _, foreign := range []transport.Layer{cloning, swapping} {
		eachOrder(t, foreign, func(t *testing.T, chain func(http.RoundTripper) http.RoundTripper) {
			bodies := []*spyBody{newSpyBody("busy"), newSpyBody("done"), newSpyBody("thing")}
			with := func(status int, body *spyBody) tripper {
				return func(req *http.Request) (*http.Response, error) {
					return &http.Response{StatusCode: status, Body: body, Request: req}, nil
				}
			}
			base := newStub(failWith(errDial), with(429, bodies[0]), with(200, bodies[1]))
			req := newRequest(t.Context(), t, "POST", apiURL, bodies[2])
			req.ContentLength = 5
			x := roundTrip(chain(base), req)
			synctest.Wait()
			if x.body != "done" {
				t.Errorf("got %+v", x)
			}
			for i, a := range base.arrivals() {
				if a.body != "thing" || bodies[i].closes.Load() != 1 {
					t.Errorf("attempt %d sent %q; body %d was closed %d times", i+1, a.body, i, bodies[i].closes.Load())
				}
			}
		})
	}
}

func TestUnansweredPostIsSentOnceInAnyOrder(t *testing.T) {
	eachOrder(t, cloning, func(t *testing.T, chain func(http.RoundTripper) http.RoundTripper) {
		base := newStub(failWith(errDial), neverAnswer)
		x := postThing(t.Context(), t, chain(base))
		if base.count() != 2 || x.Attempts != 2 {
			t.Errorf("sent %d times and reported %d, want a failed dial and one more", base.count(), x.Attempts)
		}
		errorMatches(t, x.err, transport.ErrOutcomeUnknown, true)
		errorMatches(t, x.err, transport.ErrTimeout, true)
		errorMatches(t, x.err, context.Canceled, false)
	})
}

func TestOuterLayersJudgeTheSwappedResponse(t *testing.T) {
	mend := func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil {
				resp.StatusCode = map[int]int{200: 503, 500: 200}[resp.StatusCode]
			}
			return resp, err
		})
	}
	rt := transport.Chain(newStub(reply(200), reply(500)), transport.Retry(atOnce), mend, transport.Timeout(policy.Timeout{Idle: time.Minute}))
	getThings(t.Context(), t, rt).ends(t, 200, 2, transport.StopSuccess)
}

func TestRefusalBeyondAForeignLayerIsNotAnAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt := transport.Chain(reply(500), transport.Retry(atOnce), cloning, transport.Breaker(policy.Breaker{Consecutive: 1}))
		getThings(t.Context(), t, rt).ends(t, 500, 1, transport.StopCircuitOpen)
		x := postThing(t.Context(), t, rt)
		x.ends(t, 0, 0, transport.StopCircuitOpen)
		errorMatches(t, x.err, transport.ErrCircuitOpen, true)
		errorMatches(t, x.err, transport.ErrOutcomeUnknown, false)
	})
}

func TestTimeoutInAQueueBeyondAForeignLayerIsNotAnUnknownOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queue := transport.Chain(tripper(neverAnswer), transport.Concurrency(policy.Concurrency{Max: 1}))
		go getThings(t.Context(), t, queue)
		synctest.Wait()
		x := postThing(t.Context(), t, transport.Chain(queue, transport.Timeout(policy.Timeout{Idle: time.Second}), cloning))
		x.ends(t, 0, 0, transport.StopDeadline)
		errorMatches(t, x.err, transport.ErrTimeout, true)
		errorMatches(t, x.err, transport.ErrOutcomeUnknown, false)
	})
}

func TestRefusalOfAForeignRetryDoesNotHideTheFirstSending(t *testing.T) {
	twice := func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			_, _ = next.RoundTrip(req)
			return next.RoundTrip(req)
		})
	}
	eachProtocol(t, func(t *testing.T, serve func(http.HandlerFunc) *http.Transport) {
		rt := transport.Chain(serve(hangUp), transport.Retry(atOnce), twice, transport.Breaker(policy.Breaker{Consecutive: 1}))
		errorMatches(t, postThing(t.Context(), t, rt).err, transport.ErrOutcomeUnknown, true)
	})
}

func TestClassifierSpeaksForTheWholeChain(t *testing.T) {
	conflicts := transport.Classify(classify.ByStatus(map[int]classify.Outcome{409: classify.Transient}), nil)
	retry := transport.Retry(atOnce)
	for _, layers := range [][]transport.Layer{{conflicts, retry}, {retry, conflicts}, {conflicts, cloning, retry}, {retry, cloning, conflicts}} {
		getThings(t.Context(), t, transport.Chain(reply(409), layers...)).ends(t, 409, 3, transport.StopMaxAttempts)
	}
}

func TestLayerWithABadSettingPanicsAndNamesIt(t *testing.T) {
	defer func() {
		if text := fmt.Sprint(recover()); !strings.Contains(text, "retry.max_attempts") {
			t.Errorf("panic %q", text)
		}
	}()
	transport.Retry(policy.Retry{MaxAttempts: -7})
}

// A flushCounter is a base that counts the calls of CloseIdleConnections.
type flushCounter struct {
	tripper
	flushes int
}

func (f *flushCounter) CloseIdleConnections() { f.flushes++ }

func TestCloseIdleConnectionsIsForwardedAndNeverInvented(t *testing.T) {
	base := &flushCounter{tripper: reply(200)}
	retry := transport.Retry(atOnce)
	for i, rt := range []http.RoundTripper{
		newTransport(t, base, policy.Default()),
		transport.Chain(base, retry),
		transport.Chain(base, cloning, retry, swapping),
		transport.Chain(newTransport(t, base, policy.Default()), retry, cloning),
	} {
		getThings(t.Context(), t, rt)
		(&http.Client{Transport: rt}).CloseIdleConnections()
		if base.flushes != i+1 {
			t.Fatalf("%d flushes after %d requests for one", base.flushes, i+1)
		}
	}
}

func TestNilBaseFollowsDefaultTransport(t *testing.T) {
	rt := retrying(nil, atOnce)
	httpmock.Activate(t)
	httpmock.RegisterResponder("GET", pipeURL, httpmock.NewStringResponder(503, "").Then(httpmock.NewStringResponder(200, "")))
	getThings(t.Context(), t, rt).ends(t, 200, 2, transport.StopSuccess)
}

func TestOurTransportAsDefaultTransportDoesNotCallItself(t *testing.T) {
	defer func(saved http.RoundTripper) { http.DefaultTransport = saved }(http.DefaultTransport)
	p := policy.Policy{Settings: policy.Settings{Retry: atOnce, Concurrency: policy.Concurrency{Max: 1}}}
	stamp := func(next http.RoundTripper) http.RoundTripper {
		return tripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Add("Via", "stamp")
			return next.RoundTrip(req)
		})
	}
	for name, build := range map[string]func() http.RoundTripper{
		"New":     func() http.RoundTripper { return newTransport(t, nil, p) },
		"Chain":   func() http.RoundTripper { return transport.Chain(nil, stamp, transport.Retry(atOnce)) },
		"wrapped": func() http.RoundTripper { return transport.Chain(newTransport(t, nil, p), cloning) },
	} {
		sent := newStub(reply(500))
		original := &flushCounter{tripper: sent.RoundTrip}
		http.DefaultTransport = original
		http.DefaultTransport = build()
		x := getThings(t.Context(), t, http.DefaultTransport)
		http.DefaultClient.CloseIdleConnections()
		if via := sent.arrivals()[0].req.Header["Via"]; sent.count() != 3 || x.Attempts != 3 || original.flushes != 1 || len(via) > 1 {
			t.Errorf("%s: sent %d times, reported %d, %d flushes, Via %q", name, sent.count(), x.Attempts, original.flushes, via)
		}
	}
}
