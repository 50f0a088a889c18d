package headers_test

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/steady-go/steady/headers"
)

func ExampleDefault() {
	h := http.Header{}
	h.Set("RateLimit", `"hourly";r=0;t=48`)
	h.Set("RateLimit-Policy", `"hourly";q=100;w=3600`)

	info := headers.Default(h, time.Now())
	fmt.Println(info.Remaining, "of", info.Limit, "left per", info.Window)
	fmt.Println(info.Wait())
	// Output:
	// 0 of 100 left per 1h0m0s
	// 48s true
}

// A reset is no reason to wait while quota remains.
func ExampleInfo_Wait() {
	h := http.Header{}
	h.Set("X-RateLimit-Remaining", "4200")
	h.Set("X-RateLimit-Reset", "2100")
	fmt.Println(headers.Default(h, time.Now()).Wait())

	h.Set("Retry-After", "45")
	fmt.Println(headers.Default(h, time.Now()).Wait())
	// Output:
	// 0s false
	// 45s true
}

// This API gives its reset in milliseconds, which Default would take for seconds.
func ExampleDialect() {
	var dialect headers.Dialect = func(h http.Header, now time.Time) headers.Info {
		info := headers.Default(h, now)
		if ms, err := strconv.ParseUint(h.Get("X-RateLimit-Reset"), 10, 32); err == nil && info.HasReset {
			info.Reset = time.Duration(ms) * time.Millisecond
		}
		return info
	}

	h := http.Header{}
	h.Set("X-RateLimit-Remaining", "0")
	h.Set("X-RateLimit-Reset", "600000")
	fmt.Println(dialect(h, time.Now()).Wait())
	// Output: 10m0s true
}
