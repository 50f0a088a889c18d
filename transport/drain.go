package transport

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/steady-go/steady/policy"
)

const (
	drainBytes = 256 << 10
	drainTime  = 500 * time.Millisecond
	// keepBuffer is the largest buffer worth recycling.
	keepBuffer = 16 << 10
)

var errDrained = fmt.Errorf("the rest of the body was dropped to make way for a retry: %w", io.ErrUnexpectedEOF)

// A drainer reads and closes a failed response before a retry. That frees its
// connection, and keeps the body for the caller in case the retry is refused.
type drainer struct {
	data  []byte
	err   error // what ended the reading
	timer *time.Timer
	abort func() // closeBody, bound once
	fired bool   // a timer may still run abort, so the drainer is not recycled

	mu   sync.Mutex
	body io.Closer
}

func (c *call) drain(resp *http.Response) {
	c.open = nil
	if resp.Body == http.NoBody {
		return
	}
	if c.drainer == nil || c.drainer.fired {
		c.drainer = new(drainer)
		c.drainer.abort = c.drainer.closeBody
	}
	if resp.Uncompressed && c.timeout == (policy.Timeout{}) {
		c.drainer.read(detach(resp.Body))
	} else {
		c.drainer.read(resp.Body)
	}
	c.timePassed()
}

// A detached body is read by a goroutine, so that Close ends a Read at once.
// net/http's gzip reader cannot be closed while it waits for its first bytes, and
// without a [watch] there is no context of ours to cancel.
type detached struct {
	*io.PipeReader
	closeSource func()
}

func detach(source io.ReadCloser) detached {
	r, w := io.Pipe()
	d := detached{r, sync.OnceFunc(func() { source.Close() })}
	go func() {
		_, err := io.Copy(w, source)
		d.closeSource()
		w.CloseWithError(err)
	}()
	return d
}

func (d detached) Close() error {
	go d.closeSource()
	return d.PipeReader.Close()
}

func (d *drainer) read(body io.ReadCloser) {
	d.mu.Lock()
	d.body = body
	d.mu.Unlock()
	if d.timer == nil {
		d.timer = time.AfterFunc(drainTime, d.abort)
	} else {
		d.timer.Reset(drainTime)
	}
	d.data, d.err = d.data[:0], nil
	for open := true; d.err == nil; {
		if !open || len(d.data) >= drainBytes {
			d.err = errDrained
			break
		}
		d.data = slices.Grow(d.data, 512)
		var n int
		n, d.err = body.Read(d.data[len(d.data):min(cap(d.data), drainBytes)])
		d.data = d.data[:len(d.data)+n]
		if d.err == nil {
			d.mu.Lock()
			open = d.body != nil
			d.mu.Unlock()
		}
	}
	if !d.timer.Stop() {
		d.fired, d.err = true, errDrained
	}
	d.closeBody()
}

func (d *drainer) closeBody() {
	d.mu.Lock()
	body := d.body
	d.body = nil
	d.mu.Unlock()
	if body != nil {
		body.Close()
	}
}

// restore gives the response that was drained last its body back.
func (c *call) restore(resp *http.Response) {
	if resp.Body != http.NoBody {
		resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(bytes.Clone(c.drainer.data)), tail{c.drainer.err}))
	}
}

type tail struct{ err error }

func (e tail) Read([]byte) (int, error) { return 0, e.err }

// recycle returns d if another call can use it. The timer is not kept: one that
// was made in a synctest bubble must not be used outside it.
func (d *drainer) recycle() *drainer {
	if d == nil || d.fired || cap(d.data) > keepBuffer {
		return nil
	}
	d.timer, d.err = nil, nil
	return d
}
