package transport

import (
	"crypto/rand"
	"maps"
	"net/http"
)

const idempotencyHeader = "Idempotency-Key"

// IdempotencyKey returns a layer that gives each POST or PATCH without an
// Idempotency-Key header a random one, the same on every attempt. That makes the
// request safe to repeat, so use it only for a server that honours the header.
// The caller cannot send that key again, so a call that ends unanswered still
// matches [ErrOutcomeUnknown].
//
// With a foreign layer between it and [Retry], it must be the outer of the two.
func IdempotencyKey() Layer {
	return newLayer(func(next stage) stage { return keyStage{next} })
}

type keyStage struct{ next stage }

func (s keyStage) send(c *call) result {
	if m := c.req.Method; (m == http.MethodPost || m == http.MethodPatch) && c.req.Header.Get(idempotencyHeader) == "" {
		keyed := *c.req
		keyed.Header = make(http.Header, len(c.req.Header)+1)
		maps.Copy(keyed.Header, c.req.Header)
		keyed.Header.Set(idempotencyHeader, rand.Text())
		c.req, c.ownKey = &keyed, true
	}
	return s.next.send(c)
}
