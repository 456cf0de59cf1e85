// Each call of work sleeps for 2 ms and panics. Its goroutine then sleeps for 100 ms more.
package main

import "time"

//go:noinline
func work() {
	time.Sleep(2 * time.Millisecond)
	panic("left")
}

//go:noinline
func guard() {
	defer func() { _ = recover() }()
	work()
}

func main() {
	for i := 0; i < 3; i++ {
		guard()
		time.Sleep(100 * time.Millisecond)
	}
}
