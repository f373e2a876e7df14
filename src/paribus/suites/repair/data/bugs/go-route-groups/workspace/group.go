package router

// A Group is a set of routes with a common prefix and common middleware.
type Group struct {
	router *Router
	prefix string
	steps  []Step
}

func (g *Group) Use(step Step) {
	g.steps = append(g.steps, step)
}

func (g *Group) Sub(prefix string, steps ...Step) *Group {
	return &Group{router: g.router, prefix: g.prefix + prefix, steps: append(g.steps, steps...)}
}

func (g *Group) Handle(path string, handler Step) {
	g.router.routes[g.prefix+path] = append(g.steps, handler)
}
