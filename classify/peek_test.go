package classify_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/steady-go/steady/classify"
)

func withBody(body io.ReadCloser) classify.Attempt {
	a := answer(http.StatusTooManyRequests)
	a.Response.Body = body
	return a
}

func TestPeekIsBoundedAndConsumesNothing(t *testing.T) {
	for _, size := range []int{0, 1, 64 << 10, 64<<10 + 1, 1 << 20} {
		synctest.Test(t, func(t *testing.T) {
			text := strings.Repeat("0123456789", size)[:size]
			a := withBody(io.NopCloser(iotest.DataErrReader(strings.NewReader(text))))
			for range 2 {
				if got := a.Peek(); string(got) != text[:min(size, 64<<10)] {
					t.Errorf("peeked %d of %d bytes", len(got), size)
				}
			}
			if got, err := io.ReadAll(a.Response.Body); string(got) != text || err != nil {
				t.Errorf("read %d of %d bytes: %v", len(got), size, err)
			}
		})
	}
}

func TestPeekWaitsASecondAndLosesNothingThatComesLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, server := io.Pipe()
		go func() {
			for _, word := range []string{"early ", "late ", "later"} {
				_, _ = io.WriteString(server, word)
				time.Sleep(time.Minute)
			}
			server.Close()
		}()
		a, start := withBody(body), time.Now()
		if got := a.Peek(); string(got) != "early " || time.Since(start) != time.Second {
			t.Errorf("peeked %q in %v", got, time.Since(start))
		}
		if got, err := io.ReadAll(a.Response.Body); string(got) != "early late later" || err != nil {
			t.Errorf("read %q, %v", got, err)
		}
	})
}

func TestClosingAPeekedBodyClosesItsStalledSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, server := io.Pipe()
		a := withBody(body)
		a.Peek()
		a.Response.Body.Close()
		if _, err := server.Write([]byte("x")); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("the source is still open: %v", err)
		}
	})
}

// A lockedBody cannot be closed until its Read ends, like net/http's gzip reader
// before its first bytes.
type lockedBody struct{ arrived, closed chan struct{} }

func (b lockedBody) Read([]byte) (int, error) {
	<-b.arrived
	return 0, io.EOF
}

func (b lockedBody) Close() error {
	<-b.arrived
	close(b.closed)
	return nil
}

func TestClosingAPeekedGzipBodyDoesNotWaitForItsFirstBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := lockedBody{make(chan struct{}), make(chan struct{})}
		time.AfterFunc(time.Hour, func() { close(body.arrived) })
		a, start := withBody(body), time.Now()
		a.Response.Uncompressed = true
		a.Peek()
		a.Response.Body.Close()
		if took := time.Since(start); took != time.Second {
			t.Errorf("peeking and closing took %v", took)
		}
		<-body.closed
	})
}

func TestPeekLeavesAReadErrorForTheCaller(t *testing.T) {
	a := withBody(io.NopCloser(iotest.TimeoutReader(strings.NewReader("start"))))
	a.Peek()
	if got, err := io.ReadAll(a.Response.Body); string(got) != "start" || !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestPeekUnzipsWithinItsBoundAndLeavesTheBodyZipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		_, _ = w.Write(bytes.Repeat([]byte("a"), 1<<20))
		w.Close()
		a := withBody(io.NopCloser(bytes.NewReader(zipped.Bytes())))
		a.Response.Header.Set("Content-Encoding", "gzip")
		if got := a.Peek(); string(got) != strings.Repeat("a", 64<<10) {
			t.Errorf("peeked %d bytes", len(got))
		}
		if got, _ := io.ReadAll(a.Response.Body); !bytes.Equal(got, zipped.Bytes()) {
			t.Error("the body changed")
		}
	})
}

func TestPeekLeavesUpgradesAndAbsentBodiesAlone(t *testing.T) {
	upgrade := withBody(io.NopCloser(strings.NewReader("frames")))
	upgrade.Response.StatusCode = http.StatusSwitchingProtocols
	for i, a := range []classify.Attempt{{}, withBody(nil), withBody(http.NoBody), upgrade} {
		if got := a.Peek(); got != nil {
			t.Errorf("attempt %d: peeked %q", i, got)
		}
	}
}
