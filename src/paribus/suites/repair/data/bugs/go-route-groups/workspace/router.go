// Package router sends a request through middleware to a handler.
package router

type Request struct {
	Path  string
	Trace []string
}

// A Step is a middleware or a handler. It returns false to stop the request.
type Step func(*Request) bool

type Router struct {
	Group
	routes map[string][]Step
}

func New() *Router {
	r := &Router{routes: map[string][]Step{}}
	r.Group.router = r
	return r
}

// Serve reports whether the request had a route and passed every step of it.
func (r *Router) Serve(request *Request) bool {
	steps, found := r.routes[request.Path]
	for _, step := range steps {
		if !step(request) {
			return false
		}
	}
	return found
}
