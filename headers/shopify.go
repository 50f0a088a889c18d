package headers

import "strings"

// shopify reads a leaky bucket given as "used/size". The rate at which it
// leaks depends on the shop's plan and is not sent.
func (r *response) shopify() Info {
	before, after, _ := strings.Cut(r.value(shopifyCallLimit), "/")
	used, ok := parseCount(strings.TrimSpace(before))
	size, _ := parseCount(strings.TrimSpace(after))
	if !ok || size == 0 {
		return Info{}
	}
	return Info{Limit: size, Remaining: max(size-used, 0), HasRemaining: true, Gradual: true}
}
