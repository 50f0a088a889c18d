package main

import (
	"fmt"
	"net/http"
	"sync/atomic"
)

// flakyPrices fails every other request.
func flakyPrices() http.Handler {
	var seen atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if seen.Add(1)%2 == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, 1999)
	})
}

// flakyStock hangs on every third request, and always fails for one product.
func flakyStock() http.Handler {
	var seen atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Path == "/stock/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case seen.Add(1)%3 == 0:
			<-req.Context().Done()
		default:
			fmt.Fprint(w, 12)
		}
	})
}
