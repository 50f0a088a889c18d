package headers

import "time"

// geekflare reads a per-second quota. The credit headers are a balance, which
// no wait restores, so they are no part of it.
func (r *response) geekflare() Info {
	q := r.triple(geekflareLimit, geekflareRemaining, geekflareReset)
	if q != (Info{}) {
		q.Window = time.Second
	}
	return q
}
