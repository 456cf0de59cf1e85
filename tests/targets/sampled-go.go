// Spends its time in a function without a frame, and in the runtime's own stack.
package main

import (
	"syscall"
	"time"
)

var sink int
var kept []byte

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func middle() {
	for cpuTime() < 300*time.Millisecond {
		leaf()
	}
}

//go:noinline
func allocates() {
	for cpuTime() < 500*time.Millisecond {
		for i := 0; i < 100; i++ {
			kept = make([]byte, 40000)
		}
	}
}

func main() {
	middle()
	allocates()
}
