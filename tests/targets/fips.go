// With GOEXPERIMENT=boringcrypto, this checks BoringSSL's code as it starts, and hashes 1,000 times.
package main

import (
	"crypto/sha256"
	"fmt"
)

func main() {
	total := 0
	for i := 0; i < 1000; i++ {
		total += int(sha256.Sum256([]byte{byte(i)})[0])
	}
	fmt.Println(total)
}
