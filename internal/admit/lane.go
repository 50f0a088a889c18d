package admit

// A laneKey is a request's gates, but for the one that keeps the lane.
type laneKey struct {
	quota       *Quota
	route, host *Rate
}

// lanes holds the lanes that have somebody in them, under its gate's lock.
type lanes map[laneKey]*line

// lanes returns where the request's lane is kept, or nil if it has no line to step out of.
func (r *Request) lanes() *lanes {
	switch {
	case r.Pool != nil:
		return &r.Pool.lanes
	case r.Route != nil:
		return &r.Route.lanes
	default:
		return nil
	}
}

func (r *Request) laneKey() laneKey { return laneKey{r.Quota, r.Route, r.Host} }

func (ls *lanes) open(key laneKey) {
	if *ls == nil {
		*ls = make(lanes)
	}
	if (*ls)[key] == nil {
		(*ls)[key] = new(line)
	}
}

func (ls *lanes) closeIfEmpty(key laneKey) {
	if ls == nil {
		return
	}
	if l := (*ls)[key]; l != nil && l.head == nil {
		delete(*ls, key)
	}
}
