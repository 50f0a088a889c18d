package transport

import (
	"crypto/sha256"
	"encoding/hex"
	"hash/maphash"
	"net/http"

	"github.com/steady-go/steady/classify"
	"github.com/steady-go/steady/internal/admit"
	"github.com/steady-go/steady/internal/keyed"
)

// A quotaKey picks out one quota in a scope. It holds no credential.
type quotaKey struct {
	host, name string
	credential uint64
}

// A quota is an [admit.Quota] with the names that it goes by outside.
type quota struct {
	*admit.Quota
	scope, name string
	// digest stands for the credential, and is the same in every process.
	digest string
}

var credentialSeed = maphash.MakeSeed()

func (l *rates) acquireQuota(c *call) *keyed.Ref[*quota] {
	first, second := l.credential(c.req)
	key := quotaKey{host: c.host, name: c.opts.quota}
	if first != "" || second != "" {
		key.credential = maphash.String(credentialSeed, first) ^ 31*maphash.String(credentialSeed, second)
	}
	return l.quotas.Acquire(key, func() *quota {
		q := &quota{Quota: admit.NewQuota(&l.quotas.config), scope: l.quotas.label(), name: key.name}
		if key.credential != 0 {
			sum := sha256.Sum256([]byte(first + "\n" + second))
			q.digest = hex.EncodeToString(sum[:16])
		}
		return q
	})
}

// credential returns whose quota req spends, in two parts to save joining them.
func (l *rates) credential(req *http.Request) (first, second string) {
	if l.Credential != nil {
		return l.Credential(req), ""
	}
	if v := req.Header["Authorization"]; len(v) > 0 {
		first = v[0]
	}
	if v := req.Header["X-Api-Key"]; len(v) > 0 {
		second = v[0]
	}
	return first, second
}

// spread tells the fleet and the hooks what an answer taught.
func (c *call) spread(q *quota, lesson admit.Lesson, res *result) {
	if lesson.Hold > 0 && c.seg.limiter != nil {
		c.seg.limiter.hold(c, q, lesson.Hold)
	}
	if lesson.Hold > 0 && res.verdict.Outcome != classify.Throttled {
		c.reportThrottled(res)
	}
	if lesson.Limit > 0 {
		c.reportQuota(q, lesson.Limit)
	}
}
