package otelsteady

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/metric"

	"github.com/steady-go/steady/transport"
)

// levels are the instruments that a snapshot feeds. All are sums, so that entries
// with the same attributes add up: hosts past the bound, or a host's credentials.
type levels struct {
	*Telemetry
	breakers, waiting, inFlight, slots, rate, quotaRate, remaining metric.Float64ObservableUpDownCounter
}

// Observe reports the state of breakers, quotas and queues whenever metrics are
// collected. Give it a Transport's Snapshot method. The registration keeps that
// Transport alive until it is unregistered.
func (t *Telemetry) Observe(snapshot func() transport.Snapshot) (metric.Registration, error) {
	m := &maker{meter: t.meter}
	l := levels{
		Telemetry: t,
		breakers:  m.level("steady.breaker.count", "{breaker}", "Breakers in each state."),
		waiting:   m.level("steady.queue.waiting", "{call}", "Callers who wait in each kind of queue."),
		inFlight:  m.level("steady.concurrency.in_flight", "{attempt}", "Slots in use."),
		slots:     m.level("steady.concurrency.max", "{attempt}", "Slots in all."),
		rate:      m.level("steady.rate_limit.rate", "{request}/s", "The rate that the policy sets."),
		quotaRate: m.level("steady.quota.rate", "{request}/s", "The rate that was learned from the server."),
		remaining: m.level("steady.quota.remaining", "{request}", "Requests left in a window longer than a second."),
	}
	if m.err != nil {
		return nil, fmt.Errorf("otelsteady: %w", m.err)
	}
	return t.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		l.observe(o, snapshot())
		return nil
	}, l.breakers, l.waiting, l.inFlight, l.slots, l.rate, l.quotaRate, l.remaining)
}

func (l levels) observe(o metric.Observer, s transport.Snapshot) {
	report := func(level metric.Float64Observable, value float64, q transport.QueueStatus, a attrs) {
		o.ObserveFloat64(level, value, l.labels(q.Host, a.text(scopeKey, q.Scope)))
	}
	queue := func(name string, q transport.QueueStatus) {
		report(l.waiting, float64(q.Waiting), q, attrs{queueKey.String(name)})
	}
	for _, b := range s.Breakers {
		queue("breaker", b.QueueStatus)
		// Every state is reported, so that an alert on "open" sees it fall to zero.
		for _, state := range []transport.BreakerState{transport.BreakerClosed, transport.BreakerOpen, transport.BreakerHalfOpen} {
			n := 0.0
			if state == b.State {
				n = 1
			}
			report(l.breakers, n, b.QueueStatus, attrs{stateKey.String(string(state))})
		}
	}
	for _, q := range s.Quotas {
		queue("quota", q.QueueStatus)
		if q.Rate > 0 {
			report(l.quotaRate, q.Rate, q.QueueStatus, attrs{}.text(quotaKey, l.quotas.bound(q.Name)))
		}
		if q.Remaining != nil {
			report(l.remaining, float64(*q.Remaining), q.QueueStatus, attrs{}.text(quotaKey, l.quotas.bound(q.Name)))
		}
	}
	for _, r := range s.RateLimits {
		queue("rate_limit", r.QueueStatus)
		report(l.rate, r.Rate, r.QueueStatus, nil)
	}
	for _, c := range s.Concurrency {
		queue("concurrency", c.QueueStatus)
		report(l.inFlight, float64(c.InFlight), c.QueueStatus, nil)
		if c.Max > 0 {
			report(l.slots, float64(c.Max), c.QueueStatus, nil)
		}
	}
}
