package redisquota_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/contrib/redisquota"
)

// A slowScripter answers a claim on one limit with wait, after trip.
type slowScripter struct {
	redis.Scripter
	trip, wait time.Duration
}

func (s *slowScripter) EvalSha(context.Context, string, []string, ...any) *redis.Cmd {
	wait := s.wait.Microseconds()
	time.Sleep(s.trip)
	return redis.NewCmdResult([]any{wait, int64(0), wait, int64(2), int64(0)}, nil)
}

func TestCallerInAHurryWaitsForARedisThatIsNoSlowerThanUsual(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rdb := &slowScripter{wait: hour}
		l, c := newLimiter(t, rdb, redisquota.Config{}), claim(hourly("q", 100))
		c.MaxWait = 24 * time.Millisecond
		try := func(trip, took, wait time.Duration) {
			t.Helper()
			rdb.trip = trip
			began := time.Now()
			if g, err := l.Reserve(t.Context(), c); err != nil || g.Wait != wait || time.Since(began) != took {
				t.Errorf("at %v a round trip: got %+v, %v after %v", trip, g, err, time.Since(began))
			}
			time.Sleep(time.Second)
			synctest.Wait()
		}
		const near, far = time.Millisecond, 30 * time.Millisecond
		try(far, c.MaxWait/2, 0) // a local turn, but the late answer is timed
		try(far, far, hour)
		for range 50 {
			try(near, near, hour)
		}
		try(far, c.MaxWait/2, 0)
	})
}
