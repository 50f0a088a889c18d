package transport

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/steady-go/steady/policy"
)

// A Transport is an [http.RoundTripper] with every layer that a policy asks for.
// It is safe for concurrent use. It has no goroutine at rest, and needs no Close.
type Transport struct {
	template segment // all but the stages and the rules
	updating sync.Mutex
	current  atomic.Pointer[assembly]
}

// An Option changes what [New] builds.
type Option func(*Transport)

// WithHooks reports events to h. It may be given several times.
func WithHooks(h Hooks) Option {
	return func(t *Transport) { t.template.hooks = append(t.template.hooks, h) }
}

// WithSharedLimiter shares rate limits and holds with other processes through l. Nil
// keeps them in this process, which is the default.
func WithSharedLimiter(l SharedLimiter) Option {
	return func(t *Transport) {
		if t.template.limiter = nil; l != nil {
			t.template.limiter = &fleet{SharedLimiter: l}
		}
	}
}

// New returns a Transport that sends through base under p. A nil base is
// [http.DefaultTransport], looked up on each call. The error names every bad
// setting.
func New(base http.RoundTripper, p policy.Policy, opts ...Option) (*Transport, error) {
	t := &Transport{template: segment{wire: &wire{next: orDefault(base)}}}
	for _, opt := range opts {
		opt(t)
	}
	t.current.Store(new(assembly))
	if err := t.Update(p); err != nil {
		return nil, err
	}
	return t, nil
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.current.Load().RoundTrip(req)
}

// Update swaps the policy, under traffic if need be. Calls in flight finish with
// the retry and timeout settings that they began with. Open breakers, holds,
// learned quotas and slots in use carry over, and queued callers follow the new
// rate and concurrency limits. An invalid policy changes nothing.
func (t *Transport) Update(p policy.Policy) error {
	resolved, err := p.Resolve()
	if err != nil {
		return fmt.Errorf("invalid policy: %w", err)
	}
	t.updating.Lock()
	defer t.updating.Unlock()
	s := t.template
	s.rules = newRules(p.Classifier, p.Dialect)
	assemble(s, resolved, &t.current)
	return nil
}

// An Explanation is how a request would be treated.
type Explanation struct {
	// Route is the pattern that it matches, or empty.
	Route string
	// Settings have their defaults filled in, and the changes of its context.
	Settings policy.Settings
}

// Explain says how req would be treated, and sends nothing. The error is one that
// the call itself would end in.
func (t *Transport) Explain(req *http.Request) (Explanation, error) {
	if req.URL == nil {
		return Explanation{}, fmt.Errorf("bad request: %w", errNoURL)
	}
	b := t.current.Load().router.match(req)
	s, err := optionsOf(req.Context()).apply(*b.settings)
	return Explanation{Route: b.pattern, Settings: s}, err
}

// CloseIdleConnections passes the request on to the base transport.
func (t *Transport) CloseIdleConnections() { t.template.CloseIdleConnections() }
