package main

import "fmt"

//go:noinline
func check(i int) int {
	if i%4 == 3 {
		panic("rejected")
	}
	return i
}

//go:noinline
func guard(i int) (value int) {
	defer func() {
		if recover() != nil {
			value = 1000
		}
	}()
	return check(i)
}

func main() {
	sum := 0
	for i := 0; i < 100; i++ {
		sum += guard(i)
	}
	fmt.Println(sum)
}
