package transport

import (
	"net/http"
	"reflect"
	"slices"

	"github.com/steady-go/steady/policy"
)

// A Layer wraps a RoundTripper. A layer of this package keeps its limiters,
// breakers and budgets in the Layer value: use one in two chains to share them.
// One that is made from a zero section, such as policy.Breaker{}, is off.
type Layer func(next http.RoundTripper) http.RoundTripper

// Chain wraps base in layers, outermost first. A nil base is
// [http.DefaultTransport], looked up on each call. The result forwards
// CloseIdleConnections to base, even through layers that do not.
func Chain(base http.RoundTripper, layers ...Layer) http.RoundTripper {
	implicit := base == nil
	base = orDefault(base)
	rt := base
	var ours []*segment
	var chosen *rules
	for _, l := range slices.Backward(layers) {
		below, _ := rt.(*segment)
		rt = l(rt)
		s, ok := rt.(*segment)
		if ok && s != below {
			ours = append(ours, s)
			if s.chosen != nil {
				chosen = s.chosen
			}
		}
		if _, closes := rt.(idleCloser); !closes {
			rt = &forwarder{RoundTripper: rt, base: base}
		}
	}
	// A classifier speaks for the whole chain, also beyond a foreign layer.
	for _, s := range ours {
		if chosen != nil && s.chosen == nil {
			s.rules = chosen
		}
	}
	if d, ok := base.(*defaultBase); ok && implicit && reflect.ValueOf(rt).Comparable() {
		d.chain = rt
	}
	return rt
}

// A stage is the work of one layer. Stages that are next to each other share
// one [call], so an attempt is copied, traced and classified once.
type stage interface {
	send(c *call) result
}

// A segment is a run of this package's layers with no foreign one between them.
type segment struct {
	head    stage
	wire    *wire
	rules   *rules
	chosen  *rules // by a Classify layer in this segment
	hooks   []Hooks
	limiter *fleet
}

// newLayer makes a Layer that puts a stage in front of whatever it wraps.
func newLayer(wrap func(next stage) stage) Layer {
	return func(next http.RoundTripper) http.RoundTripper {
		s := extend(next)
		s.head = underTimeouts(s.head, wrap)
		return s
	}
}

// underTimeouts wraps head, but keeps its timeouts in front, so that they also
// cover the new stage's waiting.
func underTimeouts(head stage, wrap func(next stage) stage) stage {
	if t, ok := head.(*timeoutStage); ok {
		return &timeoutStage{t.limits, underTimeouts(t.next, wrap)}
	}
	return wrap(head)
}

// extend returns a new segment that sends as next does.
func extend(next http.RoundTripper) *segment {
	if s, ok := next.(*segment); ok {
		longer := *s
		return &longer
	}
	w := &wire{next: orDefault(next)}
	return &segment{head: w, wire: w, rules: newRules(nil, nil)}
}

func (s *segment) RoundTrip(req *http.Request) (*http.Response, error) {
	opts := optionsOf(req.Context())
	if opts.viaDefault && req.Context().Value(s.wire) != nil {
		return s.wire.next.RoundTrip(req) // see defaultBase
	}
	c := newCall(s, req, opts)
	defer c.release()
	if req.URL == nil {
		return c.finish(c.invalid("request", errNoURL))
	}
	return c.finish(s.head.send(c))
}

func (s *segment) CloseIdleConnections() { closeIdle(s.wire.next) }

// checked returns s with its defaults filled in. A layer's constructor has no
// error to return, so it panics on a bad setting.
func checked(s policy.Settings) policy.Settings {
	s, err := resolve(s)
	if err != nil {
		panic("transport: " + err.Error())
	}
	return s
}

func resolve(s policy.Settings) (policy.Settings, error) {
	all, err := policy.Policy{Settings: s}.Resolve()
	if err != nil {
		return policy.Settings{}, err
	}
	return all[0].Settings, nil
}
