package headers

import "net/http"

// A field is a header that Default reads. Each dialect's fields are adjacent,
// so that response.has can test for them as a range.
type field uint8

const (
	unknown field = iota

	// These say nothing by themselves.
	date
	age
	fromCache

	retryAfter
	retryAfterMs
	azureRetryAfterMs
	awsRetryAfterMs

	ietfState
	ietfPolicy
	ietfLimit
	ietfRemaining
	ietfReset

	geekflareLimit
	geekflareRemaining
	geekflareReset

	xLimit
	xRemaining
	xReset
	xDashedLimit
	xDashedRemaining
	xDashedReset
	xResetAfter

	kongLimitSecond
	kongRemainingSecond
	kongLimitMinute
	kongRemainingMinute
	kongLimitHour
	kongRemainingHour
	kongLimitDay
	kongRemainingDay
	kongLimitMonth
	kongRemainingMonth
	kongLimitYear
	kongRemainingYear

	openAILimit
	openAIRemaining
	openAIReset

	anthropicLimit
	anthropicRemaining
	anthropicReset

	shopifyCallLimit

	fieldCount
)

// fieldNamed takes a canonical key. It is a switch because a map would hash
// every key of every response.
func fieldNamed(key string) field {
	switch key {
	case "Date":
		return date
	case "Age":
		return age
	case "X-From-Cache":
		return fromCache
	case "Retry-After":
		return retryAfter
	case "Retry-After-Ms":
		return retryAfterMs
	case "X-Ms-Retry-After-Ms":
		return azureRetryAfterMs
	case "X-Amz-Retry-After":
		return awsRetryAfterMs
	case "Ratelimit":
		return ietfState
	case "Ratelimit-Policy":
		return ietfPolicy
	case "Ratelimit-Limit":
		return ietfLimit
	case "Ratelimit-Remaining":
		return ietfRemaining
	case "Ratelimit-Reset":
		return ietfReset
	case "X-Geekflare-Ratelimit-Second":
		return geekflareLimit
	case "X-Geekflare-Ratelimit-Remaining-Second":
		return geekflareRemaining
	case "X-Geekflare-Ratelimit-Reset":
		return geekflareReset
	case "X-Ratelimit-Limit":
		return xLimit
	case "X-Ratelimit-Remaining":
		return xRemaining
	case "X-Ratelimit-Reset":
		return xReset
	case "X-Rate-Limit-Limit":
		return xDashedLimit
	case "X-Rate-Limit-Remaining":
		return xDashedRemaining
	case "X-Rate-Limit-Reset":
		return xDashedReset
	case "X-Ratelimit-Reset-After":
		return xResetAfter
	case "X-Ratelimit-Limit-Second":
		return kongLimitSecond
	case "X-Ratelimit-Remaining-Second":
		return kongRemainingSecond
	case "X-Ratelimit-Limit-Minute":
		return kongLimitMinute
	case "X-Ratelimit-Remaining-Minute":
		return kongRemainingMinute
	case "X-Ratelimit-Limit-Hour":
		return kongLimitHour
	case "X-Ratelimit-Remaining-Hour":
		return kongRemainingHour
	case "X-Ratelimit-Limit-Day":
		return kongLimitDay
	case "X-Ratelimit-Remaining-Day":
		return kongRemainingDay
	case "X-Ratelimit-Limit-Month":
		return kongLimitMonth
	case "X-Ratelimit-Remaining-Month":
		return kongRemainingMonth
	case "X-Ratelimit-Limit-Year":
		return kongLimitYear
	case "X-Ratelimit-Remaining-Year":
		return kongRemainingYear
	case "X-Ratelimit-Limit-Requests":
		return openAILimit
	case "X-Ratelimit-Remaining-Requests":
		return openAIRemaining
	case "X-Ratelimit-Reset-Requests":
		return openAIReset
	case "Anthropic-Ratelimit-Requests-Limit":
		return anthropicLimit
	case "Anthropic-Ratelimit-Requests-Remaining":
		return anthropicRemaining
	case "Anthropic-Ratelimit-Requests-Reset":
		return anthropicReset
	case "X-Shopify-Shop-Api-Call-Limit":
		return shopifyCallLimit
	}
	return unknown
}

// fieldMisspelled finds a field under a key that a hand-built header spells in
// lower case or as the vendor does, such as X-RateLimit-Limit. The first
// letters rule out nearly every other key, which is what keeps it cheap.
func fieldMisspelled(key string) field {
	if len(key) < len("age") {
		return unknown
	}
	if key[0] < 'a' {
		switch key[:min(len(key), 4)] {
		case "X-Ra", "X-ra", "X-RA", "Rate", "RATE", "Retr", "RETR", "X-Sh":
		default:
			return unknown
		}
	}
	return fieldNamed(http.CanonicalHeaderKey(key))
}
