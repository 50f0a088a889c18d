package transport_test

import (
	"testing"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/policy"
	"github.com/steady-go/steady/transport"
)

func TestListedStatusStaysFinalWhenTheClassifierGivesAReason(t *testing.T) {
	for reason, want := range map[string]int{"": 3, "forbidden": 1} {
		retry := atOnce
		retry.Statuses = []policy.Status{403}
		final := func(classify.Attempt) classify.Verdict {
			return classify.Verdict{Outcome: classify.Permanent, Reason: reason}
		}
		base := newStub(reply(403))
		getThings(t.Context(), t, transport.Chain(base, transport.Classify(final, nil), transport.Retry(retry)))
		if got := len(base.arrivals()); got != want {
			t.Errorf("reason %q: %d attempts, want %d", reason, got, want)
		}
	}
}
