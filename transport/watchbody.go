package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
)

// smallBody is the size up to which a request body in memory is left unwrapped.
// It fits a socket's buffer, and net/http sends the headers of a body whose type
// it does not know in a packet of their own.
const smallBody = 64 << 10

// A watchedBody is a response body under its attempt's timeouts.
type watchedBody watch

func (b *watchedBody) Read(p []byte) (int, error) {
	w := (*watch)(b)
	if expired := w.waiting(true); expired != nil {
		return 0, w.cut(expired)
	}
	n, err := w.body.Read(p)
	if err == nil {
		_ = w.waiting(false)
		return n, nil
	}
	if err == io.EOF {
		if expired := w.end(); expired != nil {
			return n, w.cut(expired)
		}
		return n, io.EOF
	}
	if expired, ours := w.explain(err).(*timeoutError); ours { //nolint:errorlint // explain returns it bare
		return n, w.cut(expired)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	w := (*watch)(b)
	w.mu.Lock()
	body, reading, over := w.takeBody(), w.since != never, w.over
	w.mu.Unlock()
	if reading { // some bodies cannot close until that Read returns
		_ = w.end()
	} else if !over {
		defer func() { _ = w.end() }()
	}
	if body == nil {
		return nil
	}
	return body.Close()
}

// waiting starts or stops the idle clock, and returns any timeout that has passed.
func (w *watch) waiting(on bool) *timeoutError {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.since = never
	if on && !w.over {
		w.since = w.now()
		w.arm(w.since)
	}
	return w.expired
}

func (w *watch) cut(expired *timeoutError) error {
	return &Error{Host: w.host, what: "response cut short", Err: expired}
}

// An upgradedBody is the connection after a 101, to which no timeout applies.
type upgradedBody struct {
	io.ReadWriteCloser
	watch *watch
}

func (b *upgradedBody) Close() error {
	defer func() { _ = b.watch.end() }()
	return b.ReadWriteCloser.Close()
}

// CloseWrite lets a reverse proxy pass on a half-close.
func (b *upgradedBody) CloseWrite() error {
	if conn, ok := b.ReadWriteCloser.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// watchUpload makes reads of req's body count as progress.
func (w *watch) watchUpload(req *http.Request) {
	getBody := req.GetBody
	if !hasBody(req) || getBody != nil && req.ContentLength > 0 && req.ContentLength <= smallBody {
		return
	}
	req.Body = w.upload(req.Body)
	if getBody != nil {
		req.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			if err != nil {
				return nil, err
			}
			return w.upload(body), nil
		}
	}
}

// An upload is a request body that is closed when its attempt ends. On HTTP/1 a
// Read that is stalled would otherwise keep RoundTrip from returning.
type upload struct {
	io.Reader
	watch *watch
	close func() error
	stop  func() bool
}

func (w *watch) upload(body io.ReadCloser) io.ReadCloser {
	u := &upload{Reader: body, watch: w, close: sync.OnceValue(body.Close)}
	u.stop = context.AfterFunc(w, func() { _ = u.close() })
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if n > 0 {
		u.watch.progress()
	}
	switch {
	case err == nil:
	case u.watch.Err() != nil: // closing a source may make it end early, which must not pass for all of it
		err = context.Cause(u.watch)
	case err != io.EOF: //nolint:errorlint // Read returns it bare
		err = &sourceError{err}
	}
	return n, err
}

// A sourceError is a failure to read the request body, which is not the server's fault.
type sourceError struct{ error }

func (e *sourceError) Unwrap() error { return e.error }

func (u *upload) Close() error {
	u.stop()
	return u.close()
}
