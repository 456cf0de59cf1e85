// go main.leaf|main.caller CALLS: calls a function. leaf calls nothing; caller calls another, and
// so checks its stack. Result: time per call. bench.h describes the protocol.
package main

import (
	"fmt"
	"log"
	"os"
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
	start := time.Now()
	for value := 0; value < calls; value++ {
		function(value)
	}
	sayAndWait(fmt.Sprintf("result %f", float64(time.Since(start).Nanoseconds())/float64(calls)))
}
