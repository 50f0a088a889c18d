package headers_test

import (
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/headers"
)

func TestEpochResetIsReadOnSynctestsClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		at := time.Now().Add(20 * time.Second)
		for _, epoch := range []int64{at.Unix(), at.UnixMilli()} {
			h := http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {strconv.FormatInt(epoch, 10)}}
			if got := headers.Default(h, time.Now()).Reset; got != 20*time.Second {
				t.Errorf("%d: reset in %v, want 20s", epoch, got)
			}
		}
	})
}
