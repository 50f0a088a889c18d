package geekflare_test

import (
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/steady-go/steady/geekflare"
	"github.com/steady-go/steady/geekflare/geekflaretest"
	"github.com/steady-go/steady/policy"
)

func TestKeyGoesOnlyToTheBaseURLsOrigin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent string
		rt := newTransport(t, geekflare.Config{Base: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			sent = req.Header.Get("x-api-key")
			return answer(200, ""), nil
		})})
		for origin, want := range map[string]string{
			"https://api.geekflare.com":               testKey,
			"https://API.Geekflare.com:443":           testKey,
			"http://api.geekflare.com":                "",
			"http://api.geekflare.com:443":            "",
			"https://api.geekflare.com:8443":          "",
			"https://api.geekflare.com.example":       "",
			"https://cdn.api.geekflare.com":           "",
			"https://api.geekflare.com@other.example": "",
		} {
			req := request(t.Context(), origin+"/ping")
			if _, err := send(rt, req); err != nil || sent != want || req.Header.Get("x-api-key") != "" {
				t.Errorf("%s: sent key %q (%v), and the caller's request has %q", origin, sent, err, req.Header.Get("x-api-key"))
			}
		}
	})
}

func TestKeyDoesNotFollowARedirect(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Saw", "key="+req.Header.Get("x-api-key"))
	}))
	defer elsewhere.Close()
	api := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer api.Close()
	client := &http.Client{Transport: newTransport(t, geekflare.Config{BaseURL: api.URL})}
	defer client.CloseIdleConnections()

	req := request(t.Context(), api.URL+"/ping")
	req.Header.Set("x-api-key", testKey) // as the vendor's examples do
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if got := resp.Header.Get("Saw"); got != "key=" {
		t.Errorf("the other host saw %q", got)
	}
}

func TestPathPrefixOverBothProtocols(t *testing.T) {
	for _, major := range []int{1, 2} {
		standIn := geekflaretest.New(geekflaretest.Config{APIKey: testKey})
		srv := httptest.NewUnstartedServer(http.StripPrefix("/v1/gf", standIn))
		srv.EnableHTTP2 = major == 2
		srv.StartTLS()
		client, err := geekflare.NewClient(geekflare.Config{APIKey: testKey + "\n", BaseURL: srv.URL + "/v1/gf/", Base: srv.Client().Transport})
		if err != nil {
			t.Fatal(err)
		}
		resp, err := client.Do(request(t.Context(), srv.URL+"/v1/gf/ping"))
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK || resp.ProtoMajor != major || client.Timeout != 0 {
			t.Errorf("%s %s", resp.Proto, resp.Status)
		}
		srv.Close()
	}
}

func TestPresetCanBeTheDefaultTransport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := geekflaretest.New(geekflaretest.Config{APIKey: testKey})
		srv.Inject(geekflaretest.Fault{})
		defer func(rt http.RoundTripper) { http.DefaultTransport = rt }(http.DefaultTransport)
		http.DefaultTransport = srv
		http.DefaultTransport = newTransport(t, geekflare.Config{})
		if status, _ := call(http.DefaultTransport, "/ping"); status != 500 || srv.Stats().Requests != 4 {
			t.Errorf("%d after %d requests, want 500 after 4", status, srv.Stats().Requests)
		}
	})
}

func TestBadConfigNamesTheField(t *testing.T) {
	for _, tc := range []struct {
		field string
		cfg   geekflare.Config
	}{
		{"APIKey", geekflare.Config{}},
		{"APIKey", geekflare.Config{APIKey: " \n"}},
		{"APIKey", geekflare.Config{APIKey: "hush\nhush"}},
		{"Plan", geekflare.Config{APIKey: "k", Plan: -1}},
		{"Rate", geekflare.Config{APIKey: "k", Rate: math.NaN()}},
		{"OutageWait", geekflare.Config{APIKey: "k", OutageWait: -5}},
		{"MaxInFlight", geekflare.Config{APIKey: "k", MaxInFlight: -1}},
		{"CreditReserve", geekflare.Config{APIKey: "k", CreditReserve: -1}},
		{"BaseURL", geekflare.Config{APIKey: "k", BaseURL: "api.geekflare.com"}},
		{"BaseURL", geekflare.Config{APIKey: "k", BaseURL: "https://me:hush@api.geekflare.com"}},
		{"BaseURL", geekflare.Config{APIKey: "k", BaseURL: "https://api.geekflare.com?key=hush"}},
		{"Endpoints", geekflare.Config{APIKey: "k", Endpoints: map[string]func(*policy.Settings){"ping": nil}}},
		{"retry.max_attempts", geekflare.Config{APIKey: "k", Endpoints: map[string]func(*policy.Settings){
			"/ping": func(s *policy.Settings) { s.Retry.MaxAttempts = -1 },
		}}},
	} {
		_, err := geekflare.NewClient(tc.cfg)
		if err == nil || !strings.Contains(err.Error(), tc.field) || strings.Contains(err.Error(), "hush") {
			t.Errorf("want an error that names %s and holds no secret, got %v", tc.field, err)
		}
	}
}
