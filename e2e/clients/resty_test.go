package clients

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/go-resty/resty/v2"

	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func restyRequest(t *testing.T) *resty.Request {
	return resty.New().SetTransport(steady(t, nil, policy.Default())).R().SetContext(bounded(t))
}

func TestRestyJSONSurvivesRetries(t *testing.T) {
	type order struct{ Item string }
	u := newUpstream(t, 2, echo)
	var got order
	resp, err := restyRequest(t).EnableTrace().SetBody(order{"tea"}).SetResult(&got).ForceContentType("application/json").Post(u.URL)
	check(t, err)
	if stats, _ := transport.StatsOf(resp.RawResponse, nil); got.Item != "tea" || stats.Attempts != 3 {
		t.Errorf("got %+v after %+v", got, stats)
	}
	if resp.Request.TraceInfo().RemoteAddr == nil {
		t.Error("resty's own trace saw no connection")
	}
}

func TestRestyUploadSurvivesARetry(t *testing.T) {
	u := newUpstream(t, 1, echo)
	file := strings.Repeat("line\n", 50_000)
	resp, err := restyRequest(t).SetFileReader("file", "a.txt", strings.NewReader(file)).Post(u.URL)
	check(t, err)
	if !strings.Contains(resp.String(), file) {
		t.Errorf("got %s and %d bytes, without the file", resp.Status(), resp.Size())
	}
}

func TestRestyGetsTheLastAnswerWhole(t *testing.T) {
	u := newUpstream(t, 3, echo)
	resp, err := restyRequest(t).Get(u.URL)
	if err != nil || resp.StatusCode() != 429 || resp.String() != "slow down" {
		t.Errorf("got %v, %v", resp, err)
	}
	u.saw(t, 3)
}

func TestRestyPassesOnOurErrors(t *testing.T) {
	u := newUpstream(t, 0, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := restyRequest(t).SetBody("order").Post(u.URL); !errors.Is(err, transport.ErrOutcomeUnknown) {
		t.Errorf("got %v", err)
	}
	u.saw(t, 1)
}
