package throttle

import (
	"testing"
	"time"
)

func allowed(l *Limiter, client string, millis ...int64) (count int) {
	for _, at := range millis {
		if l.Allow(client, time.UnixMilli(at)) {
			count++
		}
	}
	return count
}

func TestLimiterAllowsABurst(t *testing.T) {
	l := New(Quota{Every: time.Second, Burst: 2})
	if got := allowed(l, "a", 0, 0, 0, 60000, 60000, 60000); got != 4 {
		t.Fatalf("allowed %d calls, want 4", got)
	}
}

func TestLimiterKeepsClientsApart(t *testing.T) {
	l := New(Quota{Every: time.Second, Burst: 1})
	if got := allowed(l, "a", 0, 0) + allowed(l, "b", 0, 0); got != 2 {
		t.Fatalf("allowed %d calls, want 2", got)
	}
}

func TestRetryingClientGetsThrough(t *testing.T) {
	l := New(Quota{Every: time.Second, Burst: 1})
	if got := allowed(l, "a", 0, 250, 500, 750, 1000); got != 2 {
		t.Fatalf("allowed %d calls, want 2", got)
	}
}
