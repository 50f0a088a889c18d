// Package clients tests that the transport fits any http.Client: under a reverse
// proxy, beside oauth2, under resty and a WebSocket library, and against
// go-httpbin, where its answers must equal a bare client's.
package clients
