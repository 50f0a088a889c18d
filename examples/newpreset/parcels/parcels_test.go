package parcels_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/steady-go/steady/examples/newpreset/parcels"
	"github.com/steady-go/steady/transport"
)

var ok = httpmock.NewStringResponder(200, "{}")

// newAPI returns a function that calls a server which answers with responder.
func newAPI(t *testing.T, responder httpmock.Responder) func(path, key string) transport.Stats {
	server := httpmock.NewMockTransport()
	server.RegisterNoResponder(responder)
	rt, err := transport.New(server, parcels.Policy())
	if err != nil {
		t.Fatal(err)
	}
	return func(path, key string) transport.Stats {
		req, err := http.NewRequest(http.MethodPost, "https://parcels.example"+path, nil)
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Parcels-Key", key)
		resp, err := rt.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		stats, _ := transport.StatsOf(resp, nil)
		return stats
	}
}

func TestABusyParcelIsRetriedWhenTheBodySays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := httpmock.NewStringResponder(423, `{"code":"parcel_busy","retry_ms":20000}`)
		post := newAPI(t, busy.Then(ok))
		if got := post("/parcels/7", "key"); got.Stop != transport.StopSuccess || got.Backoff < 20*time.Second {
			t.Errorf("got %+v, want success after 20s", got)
		}
	})
}

func TestWhatIsRetried(t *testing.T) {
	for _, c := range []struct {
		status   int
		body     string
		attempts int
	}{
		{429, `{"code":"no_postage"}`, 1},
		{429, `<html>`, 2},
		{423, `{"code":"held_at_customs"}`, 1},
		{500, ``, 2}, // a POST, but it has an idempotency key
	} {
		synctest.Test(t, func(t *testing.T) {
			if got := newAPI(t, httpmock.NewStringResponder(c.status, c.body).Then(ok))("/parcels", "key"); got.Attempts != c.attempts {
				t.Errorf("%+v: got %+v", c, got)
			}
		})
	}
}

func TestASpentQuotaHoldsItsKeyAndRoute(t *testing.T) {
	for quota, want := range map[string]time.Duration{"0/60": 41500 * time.Millisecond, "12/60": 0, "-1/60": 0, "many": 0} {
		synctest.Test(t, func(t *testing.T) {
			post := newAPI(t, ok.HeaderSet(http.Header{"Parcels-Quota": {quota}, "Parcels-Quota-Reset-Ms": {"41500"}}))
			post("/parcels", "key")
			if other, labels := post("/parcels", "other"), post("/labels", "key"); other.Queued+labels.Queued != 0 {
				t.Errorf("%s: another key got %+v and labels %+v", quota, other, labels)
			}
			if got := post("/parcels", "key").Queued; got != want {
				t.Errorf("%s: waited %v, want %v", quota, got, want)
			}
		})
	}
}

func TestALabelMayTakeLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := httpmock.Responder(func(req *http.Request) (*http.Response, error) {
			select {
			case <-time.After(30 * time.Second):
				return ok(req)
			case <-req.Context().Done():
				return nil, req.Context().Err()
			}
		})
		label, parcel := newAPI(t, slow.Then(ok))("/labels", "key"), newAPI(t, slow.Then(ok))("/parcels", "key")
		if label.Attempts != 1 || parcel.Attempts != 2 {
			t.Errorf("a label got %+v and a parcel %+v; want only the parcel timed out", label, parcel)
		}
	})
}
