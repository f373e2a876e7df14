// Package throttle limits how often each client may call.
package throttle

import (
	"sync"
	"time"
)

// Quota earns a client one call in each Every, and lets it save up to Burst of them.
type Quota struct {
	Every time.Duration
	Burst int
}

type Limiter struct {
	mu      sync.Mutex
	quota   Quota
	buckets map[string]*bucket
}

func New(quota Quota) *Limiter {
	return &Limiter{quota: quota, buckets: map[string]*bucket{}}
}

func (l *Limiter) Allow(client string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := l.buckets[client]
	if b == nil {
		b = &bucket{tokens: l.quota.Burst, updated: now}
		l.buckets[client] = b
	}
	b.refill(now, l.quota)
	return b.take()
}
