// Calls greet before and after it sets a seccomp filter that kills for process_vm_readv.
package main

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// Through this, the text is on the heap.
var sink *byte

//go:noinline
func greet(text *byte) {
	sink = text
}

func say(text string) {
	greet(&append([]byte(text), 0)[0])
}

func main() {
	const setNoNewPrivs, setSeccomp, modeFilter, kill, allow = 38, 22, 2, 0x80000000, 0x7fff0000
	filter := []syscall.SockFilter{
		{Code: syscall.BPF_LD | syscall.BPF_W | syscall.BPF_ABS},
		{Code: syscall.BPF_JMP | syscall.BPF_JEQ, Jf: 1,
			K: map[string]uint32{"amd64": 310, "arm64": 270}[runtime.GOARCH]},
		{Code: syscall.BPF_RET, K: kill},
		{Code: syscall.BPF_RET, K: allow},
	}
	program := syscall.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	runtime.LockOSThread()
	say("before")
	syscall.RawSyscall(syscall.SYS_PRCTL, setNoNewPrivs, 1, 0)
	_, _, errno := syscall.Syscall(syscall.SYS_PRCTL, setSeccomp, modeFilter, uintptr(unsafe.Pointer(&program)))
	say("after")
	os.Exit(int(errno))
}
