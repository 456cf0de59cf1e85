package main

/*
#cgo LDFLAGS: -L. -louter -Wl,-rpath,$ORIGIN
long outer(long x);
*/
import "C"
import "fmt"

//go:noinline
func inner(x C.long) C.long {
	return x + 1
}

//export callBack
func callBack(x C.long) C.long {
	return inner(x)
}

func main() {
	sum := C.long(0)
	for i := C.long(0); i < 100; i++ {
		sum += C.outer(i)
	}
	fmt.Println(sum)
}
