// Example runs three replicas that share one Geekflare account. It needs
// redis-server on the PATH, and starts it and a stand-in API on loopback.
package main

import (
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/contrib/redisquota"
	"github.com/steady-go/steady/contrib/redisquota/internal/redisserver"
	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/geekflare/geekflaretest"
	"github.com/steady-go/steady/transport"
)

const replicas, jobs = 3, 15

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	store, err := redisserver.Start()
	if err != nil {
		return err
	}
	defer store.Close()
	api := geekflaretest.New(geekflaretest.Config{PerSecond: int(geekflare.Growth), Phase: time.Second / 2})
	defer api.Close()

	began := time.Now()
	var wg sync.WaitGroup
	errs := make([]error, replicas)
	for i := range replicas {
		wg.Go(func() { errs[i] = replica(store.Addr, api.Start()) })
	}
	wg.Wait()
	stats := api.Stats()
	fmt.Printf("%d replicas did %d jobs in %.1fs under a limit of %d a second, and drew %d 429s\n",
		replicas, stats.Accepted, time.Since(began).Seconds(), int(geekflare.Growth), stats.Throttled)
	return errors.Join(errs...)
}

// replica is what each process of a service would do.
func replica(redisAddr, baseURL string) error {
	rdb := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer rdb.Close()
	limiter, err := redisquota.New(rdb, redisquota.Config{Replicas: replicas})
	if err != nil {
		return err
	}
	client, err := geekflare.NewClient(geekflare.Config{
		APIKey: "example", Plan: geekflare.Growth, BaseURL: baseURL,
		Options: []transport.Option{transport.WithSharedLimiter(limiter)},
	})
	if err != nil {
		return err
	}
	for range jobs {
		resp, err := client.Post(baseURL+"/ping", "application/json", strings.NewReader(`{"url":"https://example.com"}`))
		if err != nil {
			return err
		}
		if err := errors.Join(geekflare.CheckResponse(resp), resp.Body.Close()); err != nil {
			return err
		}
	}
	return nil
}
