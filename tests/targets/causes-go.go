// Calls request once for each cause, which makes it slow.
package main

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

const wait = 60 * time.Millisecond

//go:noinline
func request(cause func()) {
	cause()
}

//go:noinline
func bySleep() {
	time.Sleep(wait)
}

//go:noinline
func byMutex() {
	var mutex sync.Mutex
	mutex.Lock()
	time.AfterFunc(wait, mutex.Unlock)
	mutex.Lock()
}

//go:noinline
func byChannel() {
	<-time.After(wait)
}

func readLate(from io.Reader, to io.Writer) {
	time.AfterFunc(wait, func() { to.Write([]byte{0}) })
	from.Read(make([]byte, 1))
}

//go:noinline
func byPipe() {
	from, to, _ := os.Pipe()
	readLate(from, to)
}

//go:noinline
func bySocket() {
	ends, _ := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	from, _ := net.FileConn(os.NewFile(uintptr(ends[0]), "from"))
	readLate(from, os.NewFile(uintptr(ends[1]), "to"))
}

//go:noinline
func bySyscall() {
	syscall.Select(0, nil, nil, nil, &syscall.Timeval{Usec: wait.Microseconds()})
}

//go:noinline
func byClock() {
	for start := time.Now(); time.Since(start) < 2*wait; {
	}
}

func main() {
	for _, cause := range []func(){bySleep, byMutex, byChannel, byPipe, bySocket, bySyscall, byClock} {
		request(cause)
	}
}
