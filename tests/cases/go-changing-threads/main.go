package main

import (
	"fmt"
	"runtime"
	"syscall"
	"time"
)

//go:noinline
func wander(i int) (int, bool) {
	before := syscall.Gettid()
	runtime.Gosched()
	syscall.Nanosleep(&syscall.Timespec{Nsec: 100000}, nil)
	time.Sleep(100 * time.Microsecond)
	return i, syscall.Gettid() != before
}

func main() {
	runtime.GOMAXPROCS(4)
	type result struct {
		value int
		moved bool
	}
	out := make(chan result, 400)
	for g := 0; g < 16; g++ {
		go func() {
			for i := 0; i < 25; i++ {
				value, moved := wander(i)
				out <- result{value, moved}
			}
		}()
	}
	sum, moved := 0, false
	for i := 0; i < 400; i++ {
		r := <-out
		sum += r.value
		moved = moved || r.moved
	}
	fmt.Println(sum, moved)
}
