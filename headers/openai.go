package headers

// openAI reads the request quota, whose reset is the time until it is full.
// Token quotas are skipped: what the next request needs is not known, and Azure
// reports them as -1.
func (r *response) openAI() Info {
	return gradual(r.triple(openAILimit, openAIRemaining, openAIReset))
}
