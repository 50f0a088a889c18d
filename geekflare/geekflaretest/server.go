package geekflaretest

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// A Server is one Geekflare account. It is safe for concurrent use.
//
// Everything about a request is settled at the moment it arrives: its status,
// its charge and the numbers in its headers. Processing and latency only delay
// the answer, so answers can return out of order with stale numbers, and a
// caller who gives up after that moment still pays.
//
// The checks run in this order: key (401), rate limit (429), path and method
// (404), plan (403), body (400, or 413 above 1 MiB), credits (402). A request
// that passes them all is accepted.
type Server struct {
	cfg    Config
	closed chan struct{}
	close  sync.Once

	mu       sync.Mutex // never held through a wait
	quota    quota
	excluded []string
	credits  int
	script   script
	random   *rand.Rand
	log      []Request
	inFlight int
	peak     int
	loopback *httptest.Server
}

// New returns a Server that is ready for use in memory. It panics if cfg is
// invalid.
func New(cfg Config) *Server {
	cfg = cfg.withDefaults()
	must(cfg.check())
	origin := time.Now()
	if cfg.Phase > 0 {
		origin = origin.Add(cfg.Phase - time.Second)
	}
	must(checkPlan(cfg.PerSecond, cfg.Excluded))
	return &Server{
		cfg:    cfg,
		closed: make(chan struct{}),
		quota: quota{
			meter:     cfg.Limiter.meter(),
			perSecond: cmp.Or(cfg.PerSecond, defaultPerSecond),
			origin:    origin,
			other:     cfg.OtherClient,
		},
		excluded: slices.Clone(cfg.Excluded),
		credits:  cfg.Credits,
		random:   rand.New(rand.NewPCG(cfg.Seed, 0)),
	}
}

// SetPlan replaces Config.PerSecond and Config.Excluded from now on. Quota
// already used still counts. It panics on values that New would refuse.
func (s *Server) SetPlan(perSecond int, excluded ...string) {
	must(checkPlan(perSecond, excluded))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quota.take(time.Now(), 0) // the time until now passed under the old plan
	s.quota.perSecond = cmp.Or(perSecond, defaultPerSecond)
	s.excluded = slices.Clone(excluded)
}

// AddCredits tops the balance up. A negative n is credits spent elsewhere; the
// balance stops at zero.
func (s *Server) AddCredits(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credits = max(s.credits+n, 0)
}

// Close drops the requests in flight, refuses later ones and stops the loopback
// server, if there is one. A Server used only in memory needs no Close.
func (s *Server) Close() {
	s.close.Do(func() { close(s.closed) })
	s.mu.Lock()
	loopback := s.loopback
	s.mu.Unlock()
	if loopback != nil {
		loopback.CloseClientConnections() // or a stalled upload would block Close
		loopback.Close()
	}
}

// These end an exchange without an answer.
var (
	errRefused = errors.New("connection refused")
	errDropped = errors.New("connection dropped")
)

// exchange plays out one request, from leaving the client to the return of its
// answer.
func (s *Server) exchange(req *http.Request, body []byte) (reply, error) {
	ctx := req.Context()
	select {
	case <-s.closed:
		return reply{}, errRefused
	default:
	}
	there, back := s.depart()
	defer s.land()
	if err := s.wait(ctx, there); err != nil {
		return reply{}, err
	}
	r := s.arrive(req, body)
	if r.hangs {
		return reply{}, s.waitFor(ctx, nil)
	}
	if err := s.wait(ctx, r.work+back); err != nil {
		return reply{}, err
	}
	return r, r.err
}

// depart counts a request as in flight and draws its two latencies.
func (s *Server) depart() (there, back time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight++
	s.peak = max(s.peak, s.inFlight)
	draw := func() time.Duration {
		spread := uint64(s.cfg.MaxLatency - s.cfg.MinLatency)
		return s.cfg.MinLatency + time.Duration(s.random.Uint64N(spread+1))
	}
	return draw(), draw()
}

func (s *Server) land() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
}

func (s *Server) wait(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return context.Cause(ctx)
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	return s.waitFor(ctx, timer.C)
}

func (s *Server) waitFor(ctx context.Context, done <-chan time.Time) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-s.closed:
		return errDropped
	}
}
