// Makes 10 calls of park, which touches 100 pages and is parked while its thread touches 2,000.
package main

import (
	"runtime"
	"syscall"
)

const noHugePages = 15

func touchPages(count int) {
	size := syscall.Getpagesize()
	pages, err := syscall.Mmap(-1, 0, count*size, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		panic(err)
	}
	syscall.Madvise(pages, noHugePages)
	for i := 0; i < count; i++ {
		pages[i*size] = 1
	}
	syscall.Munmap(pages)
}

//go:noinline
func park(turn chan bool) {
	touchPages(50)
	turn <- true
	<-turn
	touchPages(50)
}

func main() {
	runtime.GOMAXPROCS(1)
	turn := make(chan bool)
	go func() {
		for range turn {
			touchPages(2000)
			turn <- true
		}
	}()
	for i := 0; i < 10; i++ {
		park(turn)
	}
}
