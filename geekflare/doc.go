// Package geekflare is a preset for the Geekflare API that follows the vendor's
// advice on retries, timeouts and concurrency.
//
//	client, err := geekflare.NewClient(geekflare.Config{APIKey: key})
//	if err != nil {
//		return err
//	}
//	resp, err := client.Post("https://api.geekflare.com/dnsrecord", "application/json", body)
//	if err != nil {
//		return err
//	}
//	defer resp.Body.Close()
//	if err := geekflare.CheckResponse(resp); err != nil {
//		return err
//	}
//
// The client may be used from any number of goroutines: it learns the plan's
// rate from the first answer and queues the rest. A call is tried four times on
// a 429, a 5xx or a failure before sending. Every call is paid for, so one that
// timed out or lost its connection is not sent again; see [OutcomeUnknownError].
//
// The preset uses only exported API. It is built from the vendor's published
// description, and has been run only against the stand-in of package geekflaretest.
package geekflare
