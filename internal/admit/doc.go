// Package admit decides when an attempt may be sent.
//
// An attempt needs up to four things: room in the server's [Quota], a token from
// its route's [Rate], a slot in a [Pool], and a token from its host's Rate. It
// takes them all in one step, at the moment of sending. So a caller who waits
// holds nothing, one who leaves has cost nothing, and no wait for one thing lets
// sends bunch up against another.
//
// Waiting happens at stations, in this order:
//
//	hold > lane > route rate > pool > quota > host rate
//
// Each has a first-in, first-out line, of which only the head is awake. A caller
// joins the line of the first station that stops it, and stays at the head of
// the lines before that one, which keeps those behind it in order. The exception
// is the hold line, which it leaves on joining the next: callers for different
// pools must not wait for each other there.
//
// A route's rate and a pool can serve many hosts and credentials, and one that is
// being paced must not stop the rest. So a caller who waits for its quota or its
// host's rate steps out of those two lines, and opens a lane in which all who need
// the same gates wait behind it. It steps aside only once, so that it cannot be
// passed from one busy station to another for ever.
//
// There is no goroutine. State moves when a caller asks.
package admit
