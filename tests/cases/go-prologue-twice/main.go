package main

import "fmt"

//go:noinline
func wide(i int) int {
	var pad [8192]int
	for k := range pad {
		pad[k] = i
	}
	return pad[i]
}

func main() {
	out := make(chan int)
	sum := 0
	for i := 0; i < 200; i++ {
		go func(i int) { out <- wide(i) }(i)
		sum += <-out
	}
	fmt.Println(sum)
}
