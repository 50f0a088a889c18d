package route

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// A Table finds the value of the pattern that fits a request best: one with a
// host and port, then a host, then neither; among those the more specific path,
// compared from the left; then the one with a method.
//
// It is a tree of path segments for each host, so a match costs a map lookup a
// segment however many patterns there are. The zero value is empty. Match is
// safe for concurrent use once the last Add has returned.
type Table[T any] struct {
	hosts   map[string]*site[T]
	anyHost *node[T]
}

// A site holds the patterns that name one host.
type site[T any] struct {
	ports   map[string]*node[T]
	anyPort *node[T]
}

// A node stands for the path segments that lead to it.
type node[T any] struct {
	literals map[string]*node[T]
	wild     *node[T]
	exact    []entry[T] // patterns that end here
	subtree  []entry[T] // patterns that take everything below
}

type entry[T any] struct {
	method string
	value  T
}

// Add files v under p. If p is there already, the first value stays.
func (t *Table[T]) Add(p Pattern, v T) {
	var n *node[T]
	switch {
	case p.host.name == "":
		n = ensure(&t.anyHost)
	case p.host.port == "":
		n = ensure(&ensureKey(&t.hosts, p.host.name).anyPort)
	default:
		n = ensureKey(&ensureKey(&t.hosts, p.host.name).ports, p.host.port)
	}
	for _, s := range p.segments {
		if s.wild {
			n = ensure(&n.wild)
		} else {
			n = ensureKey(&n.literals, s.literal)
		}
	}
	if p.subtree {
		n.subtree = append(n.subtree, entry[T]{p.method, v})
	} else {
		n.exact = append(n.exact, entry[T]{p.method, v})
	}
}

func ensure[V any](p **V) *V {
	if *p == nil {
		*p = new(V)
	}
	return *p
}

func ensureKey[V any](m *map[string]*V, key string) *V {
	if *m == nil {
		*m = make(map[string]*V)
	}
	v := (*m)[key]
	(*m)[key] = ensure(&v)
	return v
}

// Match returns the value for req's method and URL. It allocates only for a
// host with upper case in it, or a path with unusual escapes such as %2F.
func (t *Table[T]) Match(req *http.Request) (value T, ok bool) {
	if t.hosts == nil && t.anyHost == nil || req.URL == nil {
		return value, false
	}
	u := req.URL
	roots := [...]*node[T]{nil, nil, t.anyHost}
	if t.hosts != nil {
		name, port := splitPort(u.Host)
		if s := t.hosts[strings.ToLower(name)]; s != nil {
			roots[0], roots[1] = s.ports[cmp.Or(port, defaultPort(u.Scheme))], s.anyPort
		}
	}

	// Without a RawPath, every slash in Path is a real one.
	path, escaped := u.Path, u.RawPath != ""
	if escaped {
		path = u.EscapedPath()
	}
	path = strings.TrimPrefix(path, "/")
	method := cmp.Or(req.Method, http.MethodGet)
	for _, root := range roots {
		if root == nil {
			continue
		}
		if e := root.find(method, path, escaped); e != nil {
			return e.value, true
		}
	}
	return value, false
}

// find matches path, which is what follows the slash after n's segments. No
// node is visited twice.
func (n *node[T]) find(method, path string, escaped bool) *entry[T] {
	segment, rest, more := path, "", false
	if i := strings.IndexByte(path, '/'); i >= 0 {
		segment, rest, more = path[:i], path[i+1:], true
	}
	if escaped {
		segment, _ = url.PathUnescape(segment) // EscapedPath has checked the escapes
	}
	children := [...]*node[T]{n.literals[segment], n.wild}
	if segment == "" {
		children[1] = nil
	}
	for _, child := range children {
		var e *entry[T]
		switch {
		case child == nil:
		case more:
			e = child.find(method, rest, escaped)
		default:
			e = pick(child.exact, method)
		}
		if e != nil {
			return e
		}
	}
	return pick(n.subtree, method)
}

// pick prefers the method itself, then GET for a HEAD, then no method.
func pick[T any](entries []entry[T], method string) (best *entry[T]) {
	for i := range entries {
		switch e := &entries[i]; {
		case e.method == method:
			return e
		case e.method == "" && best == nil,
			e.method == http.MethodGet && method == http.MethodHead && (best == nil || best.method == ""):
			best = e
		}
	}
	return best
}
