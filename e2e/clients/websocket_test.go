package clients

import (
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/steady-go/steady/policy"
)

func echoSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // the client has closed it already
	for {
		kind, message, err := conn.Read(r.Context())
		if err != nil || conn.Write(r.Context(), kind, message) != nil {
			return
		}
	}
}

func TestWebSocketOutlivesEveryTimeoutAndHoldsNoSlot(t *testing.T) {
	const limit = time.Second
	p := policy.Default()
	p.Retry.Backoff.Initial = policy.None
	p.Timeout = policy.Timeout{Attempt: limit, Idle: limit, Total: limit}
	p.Concurrency.Max = 1
	for name, route := range map[string]func(*testing.T, *upstream) (string, *http.Client){
		"direct": func(t *testing.T, u *upstream) (string, *http.Client) {
			return u.URL, &http.Client{Transport: steady(t, nil, p)}
		},
		"through a proxy": func(t *testing.T, u *upstream) (string, *http.Client) { return proxyTo(t, u, p), nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, u := bounded(t), newUpstream(t, 1, echoSocket)
			url, client := route(t, u)
			var conns []*websocket.Conn
			for range 2 {
				conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: client})
				check(t, err)
				conns = append(conns, conn)
			}
			time.Sleep(limit + limit/2) // real sockets stop synctest's clock
			for _, conn := range conns {
				check(t, conn.Write(ctx, websocket.MessageText, []byte("ping")))
				if _, got, err := conn.Read(ctx); string(got) != "ping" {
					t.Errorf("got %q, %v", got, err)
				}
				check(t, conn.Close(websocket.StatusNormalClosure, ""))
			}
			u.saw(t, 3)
		})
	}
}
