// Threads that wait in Go's runtime, in a system call and in C. It prints "ok" once they do.
package main

// #include <unistd.h>
// __attribute__((noinline)) static int pause_in_c(void) { for (;;) pause(); }
import "C"

import (
	"fmt"
	"syscall"
	"time"
)

//go:noinline
func inSyscall() {
	var ends [2]int
	var buffer [1]byte

	syscall.Pipe(ends[:])
	syscall.Read(ends[0], buffer[:])
}

//go:noinline
func inC() {
	C.pause_in_c()
}

func main() {
	go inSyscall()
	go inC()
	time.Sleep(50 * time.Millisecond)
	fmt.Println("ok")
	time.Sleep(time.Hour)
}
