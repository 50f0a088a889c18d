package redisquota_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/steady-go/steady/contrib/redisquota"
	"github.com/steady-go/steady/contrib/redisquota/internal/redisserver"
	"github.com/steady-go/steady/transport"
)

// Redis's clock cannot be faked. Tests on a real server therefore use windows of
// an hour, next to which a busy machine's delays round to nothing.
const (
	hour  = time.Hour
	host  = "api.example.com"
	never = 1000 * hour
)

func TestMain(m *testing.M) {
	logging.Disable()
	m.Run()
}

func startRedis(t *testing.T, conf ...string) *redisserver.Server {
	t.Helper()
	s, err := redisserver.Start(conf...)
	if errors.Is(err, redisserver.ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func connect(t *testing.T, opts redis.Options) *redis.Client {
	rdb := redis.NewClient(&opts)
	t.Cleanup(func() { _ = rdb.Close() })
	return rdb
}

func freshRedis(t *testing.T) *redis.Client {
	t.Helper()
	return connect(t, redis.Options{Addr: startRedis(t).Addr})
}

func newLimiter(t *testing.T, client redis.Scripter, cfg redisquota.Config) *redisquota.Limiter {
	t.Helper()
	l, err := redisquota.New(client, cfg)
	must(t, err)
	return l
}

// replica returns a limiter that a busy machine does not push into its fallback.
func replica(t *testing.T, client redis.Scripter) *redisquota.Limiter {
	t.Helper()
	return newLimiter(t, client, redisquota.Config{Timeout: 10 * time.Second})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func hourly(name string, count int) transport.Limit {
	return transport.Limit{Name: name, Count: count, Per: hour}
}

func assumed(count int) transport.Limit {
	return transport.Limit{Name: "q", Count: count, Per: hour, Assumed: true}
}

func claim(limits ...transport.Limit) transport.Claim {
	return transport.Claim{Host: host, Quota: "q", Limits: limits, MaxWait: never}
}

// wantHours makes the claim once for each wait, and expects Redis to answer.
func wantHours(t *testing.T, l *redisquota.Limiter, c transport.Claim, hours ...float64) {
	t.Helper()
	checkHours(t, l, c, false, hours)
}

// wantLocalHours expects the local share to answer.
func wantLocalHours(t *testing.T, l *redisquota.Limiter, c transport.Claim, hours ...float64) {
	t.Helper()
	checkHours(t, l, c, true, hours)
}

func checkHours(t *testing.T, l *redisquota.Limiter, c transport.Claim, local bool, hours []float64) {
	t.Helper()
	for i, want := range hours {
		g, err := l.Reserve(t.Context(), c)
		if got := g.Wait.Round(5 * time.Minute).Hours(); got != want || (err != nil) != local {
			t.Fatalf("claim %d: wait %v, error %v; want %vh, local %v", i+1, g.Wait, err, want, local)
		}
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for range 600 {
		if ok() {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatalf("gave up waiting until %s", what)
}

// awaitRejoin makes calls that book nothing until l is back on Redis.
func awaitRejoin(t *testing.T, l *redisquota.Limiter) {
	t.Helper()
	eventually(t, "the replica rejoins", func() bool {
		_, err := l.Reserve(t.Context(), claim())
		return err == nil
	})
}
