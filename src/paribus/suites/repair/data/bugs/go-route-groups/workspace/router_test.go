package router

import (
	"strings"
	"testing"
)

func step(name string) Step {
	return func(r *Request) bool {
		r.Trace = append(r.Trace, name)
		return name != "deny"
	}
}

func using(names ...string) *Router {
	r := New()
	for _, name := range names {
		r.Use(step(name))
	}
	return r
}

func expect(t *testing.T, r *Router, path, want string) {
	t.Helper()
	request := &Request{Path: path}
	r.Serve(request)
	if got := strings.Join(request.Trace, " "); got != want {
		t.Errorf("%s ran %q, want %q", path, got, want)
	}
}

func TestRouterRunsStepsInOrder(t *testing.T) {
	r := using("log")
	r.Sub("/api", step("json")).Handle("/users", step("users"))
	expect(t, r, "/api/users", "log json users")
	expect(t, r, "/users", "")
}

func TestRouterStopsAtARefusal(t *testing.T) {
	r := using("deny")
	r.Handle("/", step("home"))
	expect(t, r, "/", "deny")
}

func TestAdminRoutesCheckTheCaller(t *testing.T) {
	r := using("log", "recover", "metrics")
	admin := r.Sub("/admin", step("auth"))
	r.Sub("/public", step("cors"))
	admin.Handle("/users", step("users"))
	expect(t, r, "/admin/users", "log recover metrics auth users")
}
