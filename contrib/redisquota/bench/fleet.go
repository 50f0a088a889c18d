package main

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/steady-go/steady/contrib/redisquota/internal/redisserver"
	"github.com/steady-go/steady/geekflare/geekflaretest"
)

const (
	replicas  = 4
	perSecond = 25
)

// A scenario is one run of the fleet.
type scenario struct {
	name    string
	alone   bool // no Redis
	limiter geekflaretest.Limiter
	// A quarter of the way in, Redis is killed for a quarter of the run, or a
	// replica is killed for good.
	killRedis, killReplica bool
}

var scenarios = []scenario{
	{name: "with Redis"},
	{name: "without Redis", alone: true},
	{name: "Redis killed, then restarted empty", killRedis: true},
	{name: "one process killed", killReplica: true},
	{name: "with Redis, sliding-window server", limiter: geekflaretest.SlidingLog},
	{name: "without Redis, sliding-window server", limiter: geekflaretest.SlidingLog, alone: true},
}

func printFleets(jobs int) error {
	fmt.Println("| four processes at 25/s | first and last to finish | share of the allowed rate | 429s | jobs lost |\n|---|---|---|---|---|")
	for _, s := range scenarios {
		if err := s.run(jobs); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (s scenario) run(jobs int) error {
	store, err := redisserver.Start()
	if err != nil {
		return err
	}
	defer store.Close()
	api := geekflaretest.New(geekflaretest.Config{
		PerSecond: perSecond, Limiter: s.limiter, Phase: rand.N(time.Second),
		MinLatency: 10 * time.Millisecond, MaxLatency: 40 * time.Millisecond,
	})
	defer api.Close()
	args := []string{"-replica-of", api.Start(), "-jobs", strconv.Itoa(jobs)}
	if !s.alone {
		args = append(args, "-redis", store.Addr)
	}

	ideal := time.Duration(replicas*jobs) * time.Second / perSecond
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute+10*ideal)
	defer cancel()
	began := time.Now()
	fleet, err := startFleet(ctx, args)
	if err != nil {
		return err
	}
	time.Sleep(ideal / 4)
	switch {
	case s.killRedis:
		store.Kill()
		time.Sleep(ideal / 4)
		err = store.Restart()
	case s.killReplica:
		err = fleet[0].cmd.Process.Kill()
		_ = fleet[0].cmd.Wait() // it reports the kill
		fleet = fleet[1:]
	}
	if err != nil {
		return err
	}
	lost, first := 0, time.Duration(math.MaxInt64)
	for _, p := range fleet {
		if err := p.cmd.Wait(); err != nil {
			return err
		}
		lost, first = lost+jobs-p.done, min(first, p.lastDone.Sub(began))
	}
	// The server allows a second's worth in each second that the run began.
	took, stats := time.Since(began), api.Stats()
	allowed := perSecond * float64(took/time.Second+1)
	fmt.Printf("| %s | %.1f s, %.1f s | %.0f%% | %d (%.1f%%) | %d of %d |\n",
		s.name, first.Seconds(), took.Seconds(), 100*float64(stats.Accepted)/allowed,
		stats.Throttled, 100*float64(stats.Throttled)/float64(stats.Requests), lost, len(fleet)*jobs)
	return nil
}

// A process is a replica, which prints a line for each job that it has done.
type process struct {
	cmd      *exec.Cmd
	done     int
	lastDone time.Time
}

func (p *process) Write(lines []byte) (int, error) {
	p.done, p.lastDone = p.done+bytes.Count(lines, []byte("\n")), time.Now()
	return len(lines), nil
}

func startFleet(ctx context.Context, args []string) ([]*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	fleet := make([]*process, replicas)
	for i := range fleet {
		p := &process{cmd: exec.CommandContext(ctx, self, args...)}
		p.cmd.Stdout, p.cmd.Stderr = p, os.Stderr
		if err := p.cmd.Start(); err != nil {
			return nil, err
		}
		fleet[i] = p
	}
	return fleet, nil
}
