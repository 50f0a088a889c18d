package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func TestAScrapeShowsAttemptsBesideOtelhttpsCalls(t *testing.T) {
	provider, metrics, err := newExporter()
	if err != nil {
		t.Fatal(err)
	}
	client, err := newClient(provider)
	if err != nil {
		t.Fatal(err)
	}
	api, exporter := httptest.NewServer(flakyAPI()), httptest.NewServer(metrics)
	defer api.Close()
	defer exporter.Close()
	for id := range 4 {
		if err := fetch(t.Context(), client, api.URL, 7000+id); err != nil {
			t.Fatal(err)
		}
	}

	resp, err := http.Get(exporter.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`steady_attempts_total{.*http_response_status_code="200".*steady_route="GET /items/{id}"} 4`,
		`steady_attempts_total{error_type="503".*steady_outcome="transient".*} 1`,
		`steady_retries_total{.*server_address="127.0.0.1".*} 1`,
		`steady_queued_duration_seconds_count{.*} 5`,
		`steady_backoff_duration_seconds_count{.*} 1`,
		`steady_breaker_count{.*steady_breaker_state="closed"} 1`,
		`steady_breaker_count{.*steady_breaker_state="open"} 0`,
		`http_client_request_duration_seconds_count{.*} 4`,
	} {
		if !regexp.MustCompile("(?m)^" + want + "$").Match(page) {
			t.Errorf("no line like %s", want)
		}
	}
	if strings.Contains(string(page), "/items/7") {
		t.Error("a URL is in a label")
	}
	if t.Failed() {
		t.Logf("%s", page)
	}
}
