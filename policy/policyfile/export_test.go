package policyfile

// Paths lists every key of the settings, as "retry.backoff.max".
func Paths() []string { return settingsFields.paths() }
