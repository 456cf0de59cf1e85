package main

import "fmt"

type tally struct{ parts []int }

//go:noinline
func (t *tally) add(i int) {
	t.parts = append(t.parts, i)
}

func main() {
	var t tally
	for i := 0; i < 1000; i++ {
		t.add(i)
	}
	fmt.Println(len(t.parts))
}
