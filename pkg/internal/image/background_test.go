package image

import "testing"

func TestBackground(t *testing.T) {
	var b Background[int]
	slow, done := make(chan int), make(chan struct{})
	ended := func() { done <- struct{}{} }
	b.Renew("old", func() int { return <-slow }, ended)
	b.Renew("old", func() int { panic("a second look-up of the same key") }, ended)
	if got := b.Last("old"); got != nil {
		t.Fatalf("%d before any answer", *got)
	}
	b.Renew("new", func() int { return 2 }, ended)
	<-done
	slow <- 1
	<-done
	if old, got := b.Last("old"), b.Last("new"); old != nil || got == nil || *got != 2 {
		t.Fatalf("a superseded look-up prevailed: %v, %v", old, got)
	}
	b.Renew("new", func() int { return 3 }, ended)
	if <-done; *b.Last("new") != 3 {
		t.Error("the answer was not renewed")
	}
}
