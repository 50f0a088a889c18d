package redisquota

import (
	"context"
	"sync"
	"time"

	"github.com/steady-go/steady/transport"
)

const (
	probeEvery = 250 * time.Millisecond
	// probeFor lets a probe finish a slow handshake, which the next one then skips.
	probeFor = time.Second
	// maxProbes bounds the connections that a hung Redis takes from the user's pool.
	maxProbes = 3
)

// A link is the way to Redis, and whether it works. One failure takes it down.
// While it is down no caller waits for Redis: callers only set off probes, and
// the first probe that is answered in time brings it back up.
type link struct {
	store   *store
	timeout time.Duration

	mu       sync.Mutex
	err      error  // nil while up
	host     string // of the request that failed; on a Cluster it picks the shard to probe
	probes   int    // in flight
	probeAt  time.Time
	rejoined time.Time
}

// state returns when the link last came back up, and why it is down if it is.
func (k *link) state() (rejoined time.Time, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.err != nil && k.probes < maxProbes && !time.Now().Before(k.probeAt) {
		k.probes++
		k.probeAt = time.Now().Add(probeEvery)
		go k.probe(k.host)
	}
	return k.rejoined, k.err
}

func (k *link) probe(host string) {
	ctx, cancel := context.WithTimeout(context.Background(), max(probeFor, k.timeout))
	defer cancel()
	began := time.Now()
	_, err := k.store.run(ctx, request{Claim: transport.Claim{Host: host, MaxWait: -time.Second}})
	prompt := time.Since(began) <= k.timeout

	k.mu.Lock()
	defer k.mu.Unlock()
	k.probes--
	if k.err != nil && err == nil && prompt {
		k.err, k.rejoined = nil, time.Now()
	}
}

func (k *link) fail(host string, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.err == nil {
		k.err, k.host, k.probeAt = err, host, time.Now().Add(probeEvery)
	}
}

// ask runs r, and waits no longer than the link's timeout or patience. A client
// may ignore deadlines, so the script runs in a goroutine that can be left behind.
func (k *link) ask(ctx context.Context, r request, patience time.Duration) (reply, error) {
	type result struct {
		reply
		err error
	}
	// Redis is judged by the whole timeout even if the caller leaves sooner, or
	// callers with short deadlines would never find it hung.
	runCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), k.timeout)
	done := make(chan result, 2)
	finish := func(answer reply, err error) {
		if err != nil {
			err = explain(err, k.timeout)
			k.fail(r.Host, err)
		}
		done <- result{answer, err}
	}
	stop := context.AfterFunc(runCtx, func() { finish(reply{}, runCtx.Err()) })
	go func() {
		defer cancel()
		if answer, err := k.store.run(runCtx, r); stop() {
			finish(answer, err)
		}
	}()

	var impatient <-chan time.Time
	if patience < k.timeout {
		impatient = time.After(patience)
	}
	select {
	case res := <-done:
		return res.reply, res.err
	case <-impatient:
		return reply{}, explain(context.DeadlineExceeded, patience)
	case <-ctx.Done():
		return reply{}, ctx.Err()
	}
}
