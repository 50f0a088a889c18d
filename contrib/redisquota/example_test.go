package redisquota_test

import (
	"context"
	"log"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/contrib/redisquota"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// Calls through this client need a Redis. For a whole program that starts its
// own, run the module's example directory.
func Example() {
	rdb := redis.NewClient(&redis.Options{Addr: "redis.example.com:6379"})
	defer rdb.Close()
	limiter, err := redisquota.New(rdb, redisquota.Config{Replicas: 10})
	if err != nil {
		panic(err)
	}

	p := policy.Default()
	p.RateLimit.Rate, p.RateLimit.Burst = 25, 25 // for the whole fleet
	rt, err := transport.New(nil, p, transport.WithSharedLimiter(limiter), transport.WithHooks(transport.Hooks{
		SharedLimiterChange: func(_ context.Context, e transport.SharedLimiterEvent) {
			log.Println("shared limiter:", e.Err) // nil: Redis is back
		},
	}))
	if err != nil {
		panic(err)
	}
	client := &http.Client{Transport: rt}
	defer client.CloseIdleConnections()
}
