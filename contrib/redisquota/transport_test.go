package redisquota_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// caller returns a func that makes one call to url through a new replica, with a minute to spare.
func caller(t *testing.T, url string, rdb *redis.Client, limit policy.RateLimit, opts ...transport.Option) func(apiKey string) error {
	rt, err := transport.New(nil, policy.Policy{Settings: policy.Settings{RateLimit: limit}}, append(opts, transport.WithSharedLimiter(replica(t, rdb)))...)
	must(t, err)
	return func(apiKey string) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		must(t, err)
		req.Header.Set("X-Api-Key", apiKey)
		resp, err := rt.RoundTrip(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
}

func serve(t *testing.T, h http.HandlerFunc) string {
	srv := httptest.NewServer(h)
	t.Cleanup(srv.Close)
	return srv.URL
}

func TestTransportsShareAConfiguredRate(t *testing.T) {
	url, rdb, limit := serve(t, http.NotFound), freshRedis(t), policy.RateLimit{Rate: 1.0 / 3600}
	must(t, caller(t, url, rdb, limit)("k"))
	if err := caller(t, url, rdb, limit)("k"); !errors.Is(err, transport.ErrRateLimited) {
		t.Errorf("the second replica got %v, want ErrRateLimited", err)
	}
}

func TestOneReplicas429PausesOthersWithTheSameKey(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	rdb, limit := freshRedis(t), policy.RateLimit{Learn: true, Assume: 5, MaxHold: hour}
	must(t, caller(t, url, rdb, limit)("secret-1"))
	other := caller(t, url, rdb, limit)
	if err := other("secret-1"); !errors.Is(err, transport.ErrRateLimited) {
		t.Errorf("the second replica got %v, want ErrRateLimited", err)
	}
	must(t, other("secret-2"))
	for _, k := range rdb.Keys(t.Context(), "*").Val() {
		if strings.Contains(k+rdb.Dump(t.Context(), k).Val(), "secret") {
			t.Errorf("%s holds the credential", k)
		}
	}
}

func TestCallsSucceedThroughAnOutageAndTheHookHearsOfIt(t *testing.T) {
	server := startRedis(t)
	var down []bool
	hooks := transport.Hooks{SharedLimiterChange: func(_ context.Context, e transport.SharedLimiterEvent) { down = append(down, e.Err != nil) }}
	rdb := connect(t, redis.Options{Addr: server.Addr, MaxRetries: -1, DialerRetries: 1})
	call := caller(t, serve(t, http.NotFound), rdb, policy.RateLimit{Rate: 100}, transport.WithHooks(hooks))
	must(t, call("k"))
	server.Kill()
	must(t, call("k"))
	must(t, server.Restart())
	eventually(t, "the hook reports the return", func() bool {
		must(t, call("k"))
		return len(down) > 1
	})
	if !slices.Equal(down, []bool{true, false}) {
		t.Errorf("down = %v, want true and then false", down)
	}
}
