package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/steady-go/steady/contrib/redisquota"
	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/transport"
)

// runReplica submits all its jobs at once, through the preset with its defaults.
// It is not told the plan. With no addr it shares nothing.
func runReplica(api, addr string, jobs int) error {
	cfg := geekflare.Config{APIKey: "bench", BaseURL: api}
	if addr != "" {
		logging.Disable()
		rdb := redis.NewClient(&redis.Options{Addr: addr})
		defer rdb.Close()
		limiter, err := redisquota.New(rdb, redisquota.Config{Replicas: replicas})
		if err != nil {
			return err
		}
		cfg.Options = []transport.Option{transport.WithSharedLimiter(limiter)}
	}
	client, err := geekflare.NewClient(cfg)
	if err != nil {
		return err
	}
	var wg sync.WaitGroup
	for job := range jobs {
		wg.Go(func() {
			body := strings.NewReader(`{"url":"https://example.com"}`)
			resp, err := client.Post(api+"/ping", "application/json", body)
			if err != nil {
				return
			}
			defer resp.Body.Close()
			if _, err := io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode == http.StatusOK {
				fmt.Println(job) // the parent counts these lines
			}
		})
	}
	wg.Wait()
	return nil
}
