package peers

import (
	"net/http"
	"testing"

	"github.com/PuerkitoBio/rehttp"

	"github.com/steady-go/steady/bench/internal/hotpath"
)

func rehttpHotPath(_ testing.TB, _ hotpath.Path, base http.RoundTripper) http.RoundTripper {
	retry := rehttp.RetryAll(
		rehttp.RetryMaxRetries(hotpath.Attempts-1),
		func(a rehttp.Attempt) bool { return failed(a.Response, a.Error) },
	)
	return rehttp.NewTransport(base, retry, rehttp.ConstDelay(0))
}
