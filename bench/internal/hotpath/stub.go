package hotpath

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

const responseBody = `{"id":"4f1c9a","status":"done","message":"a small answer, as most are"}`

var plainHeader = http.Header{"Content-Type": {"application/json"}}

// A stub answers in memory with one allocation. Unless its path has failures it
// keeps no state, so that parallel callers contend only in the library.
type stub struct {
	Path
	failed int
}

type answer struct {
	http.Response
	body textBody
}

// A textBody hides its reader's WriteTo, which a body from the network lacks.
type textBody struct{ text strings.Reader }

func (b *textBody) Read(p []byte) (int, error) { return b.text.Read(p) }
func (*textBody) Close() error                 { return nil }

// Stub returns the server for p.
func (p Path) Stub() http.RoundTripper {
	if p.Header == nil {
		p.Header = plainHeader
	}
	return &stub{Path: p}
}

func (s *stub) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.Post {
		n, _ := io.Copy(io.Discard, req.Body)
		req.Body.Close()
		if n != int64(len(requestBody)) {
			return nil, fmt.Errorf("got %d bytes of the request body, want %d", n, len(requestBody))
		}
	}
	if s.Watched {
		select {
		case <-req.Context().Done():
			return nil, req.Context().Err()
		default:
		}
	}

	a := &answer{Response: http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: s.Header, Body: http.NoBody, Request: req,
	}}
	if s.Bodies {
		a.body.text.Reset(responseBody)
		a.Body, a.ContentLength = &a.body, int64(len(responseBody))
	}
	if s.failed < s.Failures {
		s.failed++
		a.Status, a.StatusCode = "503 Service Unavailable", http.StatusServiceUnavailable
	} else if s.Failures > 0 {
		s.failed = 0
	}
	return &a.Response, nil
}
