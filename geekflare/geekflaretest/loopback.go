package geekflaretest

import (
	"maps"
	"net/http"
	"net/http/httptest"
)

// Start serves HTTP/1.1 on a loopback port until Close, and returns the base
// URL. A second call returns the same URL.
func (s *Server) Start() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.loopback == nil {
		s.loopback = httptest.NewServer(s)
	}
	return s.loopback.URL
}

// ServeHTTP makes a Server an [http.Handler], for a listener of your own: one
// with TLS and HTTP/2, say, or with [http.StripPrefix] in front.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := readBody(req.Body)
	var r reply
	if err == nil {
		r, err = s.exchange(req, body)
	}
	if err != nil {
		panic(http.ErrAbortHandler) // net/http's way to cut a connection silently
	}
	maps.Copy(w.Header(), r.header)
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // a client that has left is no error here
}
