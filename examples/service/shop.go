package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"sync"
)

// A shop knows nothing of retries or breakers: it has a plain http.Client.
type shop struct {
	client              *http.Client
	pricesURL, stockURL string
}

type product struct {
	ID    string `json:"id"`
	Cents int    `json:"cents"`
	// Stock is null while its upstream is down.
	Stock *int `json:"stock"`
}

func (s *shop) serveProduct(w http.ResponseWriter, req *http.Request) {
	p := product{ID: req.PathValue("id")}
	var lookup sync.WaitGroup
	lookup.Go(func() {
		if n, err := s.number(req.Context(), s.stockURL+"/stock/"+url.PathEscape(p.ID)); err == nil {
			p.Stock = &n
		}
	})
	cents, err := s.number(req.Context(), s.pricesURL+"/prices/"+url.PathEscape(p.ID))
	lookup.Wait()
	if err != nil {
		http.Error(w, "no price: "+err.Error(), http.StatusBadGateway)
		return
	}
	p.Cents = cents
	writeJSON(w, p)
}

// number fetches an answer that is one JSON number.
func (s *shop) number(ctx context.Context, address string) (n int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the upstream answered %s", resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&n)
	return n, err
}

func writeJSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	_ = enc.Encode(value) // it fails only if the client has left
}
