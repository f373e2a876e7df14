package throttle

import (
	"testing"
	"time"
)

func TestRateHoldsOverAMinute(t *testing.T) {
	l := New(Quota{Every: time.Second, Burst: 3})
	got := 0
	for at := int64(0); at <= 60200; at += 700 {
		got += allowed(l, "a", at)
	}
	if got != 63 {
		t.Fatalf("allowed %d calls, want 63", got)
	}
}

func TestRateIsNotSavedBeyondTheBurst(t *testing.T) {
	l := New(Quota{Every: time.Second, Burst: 2})
	if got := allowed(l, "a", 0, 90000, 90001, 90002, 90003); got != 3 {
		t.Fatalf("allowed %d calls, want 3", got)
	}
}
