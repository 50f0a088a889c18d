package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

// counting issues a new token each time that it is asked.
type counting struct{ issued atomic.Int32 }

func (c *counting) Token() (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: fmt.Sprint("token", c.issued.Add(1))}, nil
}

func TestBelowOAuth2EveryAttemptCarriesOneToken(t *testing.T) {
	u := newUpstream(t, 2, echo)
	client := &http.Client{Transport: &oauth2.Transport{Source: new(counting), Base: steady(t, nil, policy.Default())}}
	wantAnswer(t, send(t, client, "POST", u.URL, strings.NewReader(" order")), 200, "Bearer token1 order")
}

func TestAboveOAuth2EachAttemptAsksForAToken(t *testing.T) {
	u := newUpstream(t, 2, echo)
	client := &http.Client{Transport: steady(t, &oauth2.Transport{Source: new(counting)}, policy.Default())}
	resp := send(t, client, "POST", u.URL, strings.NewReader(" order"))
	wantAnswer(t, resp, 200, "Bearer token3 order")
	if stats, _ := transport.StatsOf(resp, nil); stats.Attempts != 3 {
		t.Errorf("got %+v, want three attempts", stats)
	}
}

func credentials(tokens *upstream) *clientcredentials.Config {
	return &clientcredentials.Config{ClientID: "id", TokenURL: tokens.URL, AuthStyle: oauth2.AuthStyleInHeader}
}

func TestOAuth2FetchesItsTokenThroughTheSameTransport(t *testing.T) {
	tokens := newUpstream(t, 1, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"fresh","token_type":"Bearer"}`)
	})
	api := newUpstream(t, 1, echo)
	ctx := context.WithValue(bounded(t), oauth2.HTTPClient, &http.Client{Transport: steady(t, nil, policy.Default())})
	wantAnswer(t, send(t, credentials(tokens).Client(ctx), "GET", api.URL, nil), 200, "Bearer fresh")
	tokens.saw(t, 2)
}

func TestAboveOAuth2ARefusedLoginKeepsItsErrorType(t *testing.T) {
	tokens := newUpstream(t, 0, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	api := newUpstream(t, 0, echo)
	client := &http.Client{Transport: steady(t, credentials(tokens).Client(bounded(t)).Transport, policy.Default())}
	_, err := client.Post(api.URL, "text/plain", strings.NewReader("order"))
	if _, ok := errors.AsType[*oauth2.RetrieveError](err); !ok {
		t.Errorf("got %v, want oauth2's own error", err)
	}
	api.saw(t, 0)
}
