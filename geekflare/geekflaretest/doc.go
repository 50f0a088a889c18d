// Package geekflaretest is a stand-in for the Geekflare API, for tests,
// examples and benchmarks that must spend no credits.
//
// A [Server] checks the key, enforces a per-second limit, charges credits and
// sends the five x-geekflare headers. It can be slow, share its quota with
// another client, and fail as scripted with a [Fault]. Afterwards
// [Server.Stats] and [Server.Requests] say what it saw.
//
// In memory, a Server is an [net/http.RoundTripper]. It opens no socket and
// starts no goroutine, so it works in a [testing/synctest] bubble, where minutes
// of traffic take milliseconds. Create it inside the bubble:
//
//	srv := geekflaretest.New(geekflaretest.Config{PerSecond: 5})
//	client := &http.Client{Transport: srv}
//
// Over loopback it is a real HTTP server:
//
//	baseURL := srv.Start()
//	defer srv.Close()
//
// The stand-in follows the vendor's published description and has not been
// compared with the live API. It never contacts the sites that requests name:
// its answers have the vendor's envelope, but the "data" inside is a fixed,
// made-up sample that need not match the vendor's schema.
package geekflaretest
