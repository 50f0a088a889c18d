package redisquota

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	mathrand "math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/steady-go/steady/transport"
)

// formatVersion changes whenever a key's name or value would mislead an older replica.
const formatVersion = "v1"

var (
	//go:embed reserve.lua
	source string
	script = redis.NewScript(source)

	errBadReply = errors.New("the script's reply is malformed")
)

// A request is one run of the script.
type request struct {
	transport.Claim
	floors  []floor // one for each limit
	newHold time.Duration
}

// sourceOf tells the script whose word a limit is.
func (r request) sourceOf(l transport.Limit) string {
	switch {
	case l.Assumed:
		return "assumed"
	case l.Name == r.Quota:
		return "server"
	default:
		return "policy"
	}
}

// A floor is the least wait that the replica imposes on itself under one limit:
// always, and if Redis turns out not to know the replica.
type floor struct{ always, ifNew time.Duration }

// A reply is the script's answer.
type reply struct {
	transport.Grant
	turns []turn // one for each limit
}

type turn struct {
	wait     time.Duration
	replicas int
	isNew    bool // Redis had no record of this replica
}

// A store runs the script for one replica.
type store struct {
	client          redis.Scripter
	prefix, replica string
	// receiptLife outlasts the client's retries, which stop at the timeout.
	receiptLife time.Duration
	calls       atomic.Uint64
}

func newStore(client redis.Scripter, prefix string, timeout time.Duration) *store {
	return &store{client: client, prefix: prefix, replica: rand.Text(), receiptLife: timeout + time.Second}
}

// run takes as long as the client likes, which may be long after ctx has ended.
func (s *store) run(ctx context.Context, r request) (reply, error) {
	base := s.prefix + formatVersion + ":{" + digest(r.Host) + "}:"
	keys := []string{
		base + "receipt:" + s.replica + ":" + strconv.FormatUint(s.calls.Add(1), 10),
		base + "hold:" + digest(r.Quota),
	}
	args := []any{s.replica, r.MaxWait.Microseconds(), micros(r.newHold), mathrand.Float64(), micros(s.receiptLife)}
	for i, l := range r.Limits {
		name := digest(l.Name)
		keys = append(keys, base+"log:"+name, base+"replicas:"+name)
		args = append(args, l.Count, micros(l.Per), r.sourceOf(l), micros(r.floors[i].always), micros(r.floors[i].ifNew))
	}
	n, err := script.Run(ctx, s.client, keys, append(args, r.MaxExtra, r.ExtraSpan.Microseconds())...).Int64Slice()
	if err != nil {
		return reply{}, err
	}
	if len(n) < 2+3*len(r.Limits) {
		return reply{}, errBadReply
	}
	answer := reply{Grant: transport.Grant{Wait: duration(n[0]), Hold: duration(n[1])}}
	for n = n[2:]; len(answer.turns) < len(r.Limits); n = n[3:] {
		answer.turns = append(answer.turns, turn{wait: duration(n[0]), replicas: int(n[1]), isNew: n[2] == 1})
	}
	for _, wait := range n {
		answer.ExtraWaits = append(answer.ExtraWaits, duration(wait))
	}
	return answer, nil
}

// digest keeps users' text, with any secret or brace in it, out of the keys.
func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

// micros rounds up, so that no wait or window shrinks.
func micros(d time.Duration) int64 { return (d + time.Microsecond - 1).Microseconds() }

func duration(micros int64) time.Duration { return time.Duration(micros) * time.Microsecond }
