package throttle

import "time"

type bucket struct {
	tokens  int
	updated time.Time
}

func (b *bucket) refill(now time.Time, quota Quota) {
	b.tokens += int(now.Sub(b.updated) / quota.Every)
	if b.tokens > quota.Burst {
		b.tokens = quota.Burst
	}
	b.updated = now
}

func (b *bucket) take() bool {
	if b.tokens == 0 {
		return false
	}
	b.tokens--
	return true
}
