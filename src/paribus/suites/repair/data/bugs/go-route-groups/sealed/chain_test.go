package router

import "testing"

func TestChainEndsInItsOwnHandler(t *testing.T) {
	r := using("a", "b", "c")
	r.Handle("/one", step("one"))
	r.Handle("/two", step("two"))
	expect(t, r, "/one", "a b c one")
	expect(t, r, "/two", "a b c two")
}

func TestChainOfAGroupIgnoresItsParentsLaterSteps(t *testing.T) {
	r := using("a", "b", "c")
	group := r.Sub("/g")
	group.Use(step("own"))
	r.Use(step("late"))
	group.Handle("/x", step("x"))
	expect(t, r, "/g/x", "a b c own x")
}
