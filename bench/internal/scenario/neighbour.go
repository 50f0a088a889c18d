package scenario

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A neighbour is another client on the account that sends at even intervals and
// never retries. The zero value does nothing.
type neighbour struct {
	stopped           atomic.Bool
	running           sync.WaitGroup
	accepted, refused atomic.Int64
}

func (n *neighbour) start(srv http.RoundTripper, every time.Duration) {
	n.running.Go(func() {
		for ; !n.stopped.Load(); time.Sleep(every) {
			n.running.Go(func() {
				if post(srv, Case{}, -1) {
					n.accepted.Add(1)
				} else {
					n.refused.Add(1)
				}
			})
		}
	})
}

func (n *neighbour) stop() {
	n.stopped.Store(true)
	n.running.Wait()
}
