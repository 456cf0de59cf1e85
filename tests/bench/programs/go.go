// go main.leaf|main.caller CALLS [hazard]: calls a function. leaf calls nothing; caller calls
// another, and so checks its stack. With `hazard` the stack grows under caller, and the garbage
// collector runs throughout. Result: time per call. bench.h describes the protocol.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"time"
)

var callback = func(value int) int { return value }

//go:noinline
func leaf(value int) int {
	digits := 0
	for ; value != 0; value /= 10 {
		digits++
	}
	return digits
}

//go:noinline
func caller(value int) int {
	return callback(value) + 1
}

func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func startHazards() {
	callback = func(int) int { return descend(1000) }
	go func() {
		for {
			runtime.GC()
		}
	}()
}

func sayAndWait(line string) {
	fmt.Println(line)
	_, _ = os.Stdin.Read(make([]byte, 1))
}

func main() {
	function := caller
	if os.Args[1] == "main.leaf" {
		function = leaf
	}
	calls, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}

	sayAndWait("ready")
	if len(os.Args) > 3 {
		startHazards()
	}
	start := time.Now()
	for value := 0; value < calls; value++ {
		function(value)
	}
	sayAndWait(fmt.Sprintf("result %f", float64(time.Since(start).Nanoseconds())/float64(calls)))
}
