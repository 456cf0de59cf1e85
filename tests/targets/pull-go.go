// Makes 10 calls of pull, which touches 100 pages, while the iterator that it pulls touches 2,000.

//go:build go1.23

package main

import (
	"iter"
	"syscall"
)

func touchPages(count int) {
	const noHugePages = 15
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
func produce(yield func(int) bool) bool {
	touchPages(1000)
	more := yield(1)
	touchPages(1000)
	return more
}

//go:noinline
func pull(next func() (int, bool)) {
	touchPages(50)
	next()
	touchPages(50)
}

func main() {
	next, stop := iter.Pull(func(yield func(int) bool) {
		for produce(yield) {
		}
	})
	for i := 0; i < 10; i++ {
		pull(next)
	}
	stop()
}
