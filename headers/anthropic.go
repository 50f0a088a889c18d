package headers

// anthropic reads the request quota, a token bucket whose reset is when it is
// full. Token quotas are skipped: they are rounded to the nearest thousand, so
// a zero may not be empty.
func (r *response) anthropic() Info {
	return gradual(r.triple(anthropicLimit, anthropicRemaining, anthropicReset))
}
