package main

import (
	"fmt"
	"runtime"
)

//go:noinline
func dig(n int) int {
	var pad [32]int
	pad[n%32] = n
	if n == 1 {
		runtime.GC()
		return 1
	}
	return dig(n-1) + pad[n%32]
}

func main() {
	sum := 0
	for i := 0; i < 3; i++ {
		sum += dig(1000)
		runtime.GC()
	}
	fmt.Println(sum)
}
