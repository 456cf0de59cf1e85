// Goroutines that change threads and outgrow their stacks inside calls with known arguments.
package main

import (
	"runtime"
	"sync"
)

//go:noinline
func grow(levels int) int {
	var room [200]int

	room[levels] = levels
	if levels == 0 {
		return 0
	}
	return grow(levels-1) + room[levels]
}

//go:noinline
func handle(worker int, name string) int {
	runtime.Gosched()
	grow(9)
	return worker % 2 * len(name)
}

//go:noinline
func open(worker int) {
	var room [400]int

	room[worker] = worker
	runtime.KeepAlive(&room)
	runtime.Gosched()
}

//go:noinline
func shut() { runtime.Gosched() }

func main() {
	var group sync.WaitGroup

	for worker := 0; worker < 8; worker++ {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			for i := 0; i <= worker; i++ {
				open(worker)
				handle(worker, "evenodd"[worker%2*4:4+worker%2*3])
				shut()
			}
		}(worker)
	}
	group.Wait()
}
