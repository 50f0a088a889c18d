package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/contrib/redisquota"
	"github.com/steady-go/steady/contrib/redisquota/internal/redisserver"
	"github.com/steady-go/steady/transport"
)

// A load is replicas that each make one claim after another, and wait out none.
type load struct {
	name                    string
	replicas, quotas, count int
}

var loads = []load{
	{"1 replica, one huge limit", 1, 1, 1e9},
	{"32 replicas, one huge limit", 32, 1, 1e9},
	{"32 replicas, 2,000 limits of 25/s", 32, 2000, 25},
}

func printAdmissions() error {
	fmt.Println("\n| through one Redis | admissions a second | Redis's time for each |\n|---|---|---|")
	for _, l := range loads {
		if err := l.run(); err != nil {
			return fmt.Errorf("%s: %w", l.name, err)
		}
	}
	return nil
}

func (l load) run() error {
	store, err := redisserver.Start()
	if err != nil {
		return err
	}
	defer store.Close()
	rdb := redis.NewClient(&redis.Options{Addr: store.Addr, PoolSize: l.replicas})
	defer rdb.Close()

	var (
		wg       sync.WaitGroup
		admitted atomic.Int64
		errs     = make([]error, l.replicas)
		began    = time.Now()
	)
	for i := range l.replicas {
		wg.Go(func() { errs[i] = l.claimUntil(began.Add(5*time.Second), rdb, &admitted) })
	}
	wg.Wait()
	rate := float64(admitted.Load()) / time.Since(began).Seconds()
	info := rdb.InfoMap(context.Background(), "cpu")
	user, userErr := strconv.ParseFloat(info.Item("CPU", "used_cpu_user"), 64)
	system, systemErr := strconv.ParseFloat(info.Item("CPU", "used_cpu_sys"), 64)
	if err := errors.Join(append(errs, info.Err(), userErr, systemErr)...); err != nil {
		return err
	}
	fmt.Printf("| %s | %.0f | %.0f µs |\n", l.name, rate, 1e6*(user+system)/float64(admitted.Load()))
	return nil
}

func (l load) claimUntil(end time.Time, rdb *redis.Client, admitted *atomic.Int64) error {
	// A long timeout, so that no local grant is counted.
	limiter, err := redisquota.New(rdb, redisquota.Config{Timeout: 5 * time.Second})
	if err != nil {
		return err
	}
	for time.Now().Before(end) {
		quota := strconv.FormatInt(admitted.Add(1)%int64(l.quotas), 10)
		_, err := limiter.Reserve(context.Background(), transport.Claim{
			Host: "api.example.com", Quota: quota, MaxWait: time.Hour,
			Limits: []transport.Limit{{Name: quota, Count: l.count, Per: time.Second}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
