package transport

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/steady-go/steady/internal/alarm"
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
	data []byte
	err  error // what ended the reading

	mu    sync.Mutex
	body  io.Closer // until somebody closes it
	began time.Time
	alarm *alarm.Alarm
}

func (c *call) drain(resp *http.Response) {
	c.open = nil
	if resp.Body == http.NoBody {
		return
	}
	if c.drainer == nil {
		c.drainer = new(drainer)
	}
	if resp.Uncompressed && c.timeout == (policy.Timeout{}) {
		c.drainer.read(detach(resp.Body), c.clock())
	} else {
		c.drainer.read(resp.Body, c.clock())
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

func (d *drainer) read(body io.ReadCloser, now time.Time) {
	d.mu.Lock()
	d.body, d.began, d.alarm = body, now, alarm.New(d, now, drainTime)
	d.mu.Unlock()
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
	d.mu.Lock()
	d.alarm.Release()
	inTime := d.body != nil
	d.body, d.alarm = nil, nil
	d.mu.Unlock()
	if inTime {
		body.Close()
	} else {
		d.err = errDrained
	}
}

// Ring implements [alarm.Listener]. It closes a body that is taking too long.
func (d *drainer) Ring(a *alarm.Alarm) {
	var late io.Closer
	d.mu.Lock()
	if a == d.alarm {
		now := time.Now()
		if left := drainTime - now.Sub(d.began); left > 0 {
			a.Set(now, left)
		} else {
			late, d.body = d.body, nil
		}
	}
	d.mu.Unlock()
	if late != nil {
		late.Close()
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

// recycle returns d if another call can use it.
func (d *drainer) recycle() *drainer {
	if d == nil || d.alarm != nil || cap(d.data) > keepBuffer { // a panic in Read leaves the alarm set
		return nil
	}
	d.err = nil
	return d
}
