package geekflaretest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
)

// RoundTrip answers req in memory, whatever its scheme and host. It runs on the
// caller's goroutine and returns early if the request's context ends.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := takeBody(req)
	if err != nil {
		return nil, err
	}
	r, err := s.exchange(req, body)
	switch {
	case errors.Is(err, errRefused):
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	case errors.Is(err, errDropped):
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: os.NewSyscallError("read", syscall.ECONNRESET)}
	case err != nil:
		return nil, err
	}
	return &http.Response{
		Status:        fmt.Sprintf("%d %s", r.status, http.StatusText(r.status)),
		StatusCode:    r.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        r.header,
		Body:          io.NopCloser(bytes.NewReader(r.body)),
		ContentLength: int64(len(r.body)),
		Request:       req,
	}, nil
}

// takeBody reads and closes the request's body, as a RoundTripper must.
func takeBody(req *http.Request) ([]byte, error) {
	if req.Body == nil {
		return nil, nil
	}
	ctx := req.Context()
	closeBody := sync.OnceFunc(func() { req.Body.Close() })
	defer closeBody()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// Closing is the only way to interrupt a read that has stalled.
	defer context.AfterFunc(ctx, closeBody)()
	body, err := readBody(req.Body)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return body, err
}

// readBody reads one byte past the limit, which is enough to refuse the request.
func readBody(body io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(body, maxBody+1))
}
