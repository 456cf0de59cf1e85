package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func leave(i int) int {
	if i%2 == 1 {
		runtime.Goexit()
	}
	return i
}

func main() {
	out := make(chan int)
	sum := 0
	for i := 0; i < 100; i++ {
		go func(i int) {
			value := 0
			defer func() { out <- value }()
			value = leave(i)
		}(i)
		sum += <-out
	}
	fmt.Println(sum)
}
