package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
)

var errConsumed = errors.New("it has been read, and the request has no GetBody")

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// replayable reports whether another attempt can have the same body.
func (c *call) replayable() bool { return !hasBody(c.req) || c.req.GetBody != nil }

// loadBody gives an attempt's request a reader that no other attempt has had.
func (c *call) loadBody(req *http.Request) (err error) {
	switch {
	case c.body != nil:
		req.Body, c.body = c.body, nil
	case !c.replayable():
		err = errConsumed
	case hasBody(req):
		req.Body, err = req.GetBody()
		c.timePassed()
	}
	return err
}

// bufferBody reads the request body into memory, under the call's timeouts, so
// that it can be replayed.
func (c *call) bufferBody() error {
	w := newWatch(c.ctx, c)
	body := w.upload(c.body)
	c.body = nil
	want := c.req.ContentLength
	data, err := io.ReadAll(io.LimitReader(body, want+1))
	body.Close()
	c.timePassed()
	if err != nil {
		return w.explain(err)
	}
	_ = w.end()
	if int64(len(data)) != want {
		return fmt.Errorf("its length is not the %d bytes of ContentLength", want)
	}

	buffered := *c.req
	buffered.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	buffered.Body = io.NopCloser(bytes.NewReader(data))
	c.req, c.body = &buffered, buffered.Body
	return nil
}
