#!/usr/bin/env bats
# Patching a process, apart from the planner and the hook: see tests/install/installer.c.

load common

play() {
	"$TARGETS/installer" "$1"
}

@test "busy threads that take signals, and come and go, compute on through attaches and detaches" {
	play attaches
}

@test "attaching again does not grow the target, and a detach takes the shared file away" {
	play no-growth
}

@test "an install writes only what differs, and does not stop the target if nothing does" {
	play changes
}

@test "a handler that interrupted a window returns into its trampoline, from either stack" {
	play frame-in-window
}

@test "a thread that stays in the hook keeps it, and finds its way back into a later window" {
	play thread-in-hook
}

@test "epoll_wait, poll, sigtimedwait and a socket with a timeout do not notice a stop" {
	play waits
}

@test "a sleep goes on with the time that it had left" {
	play sleeps
}

@test "a signal that comes during an injection ends the call that it would have ended" {
	play signal-in-stop
}

@test "an injection keeps the flags, the registers and the red zone" {
	play registers
}

@test "a stopped process is patched, and stays stopped" {
	play group-stop
}

@test "a process whose first thread has exited is patched" {
	play leader-exit
}

@test "a thread that waits in vfork holds nothing up, and its child is stopped too" {
	play vfork
}

@test "a seccomp filter punishes neither the injected calls nor the restart of a sleep" {
	play sandboxed
}

@test "the shared file reaches another user, in other namespaces and an empty root" {
	play isolated
}

@test "mlockall does not fill the reservation, and PR_SET_MDWE does not prevent it" {
	play locked
}

@test "a library that is unloaded and loaded again is patched again" {
	play reloads
}

@test "any thread is followed through an exec, or told apart when that fails" {
	play execs
}

@test "after a kill at a random moment, the target works and the guardian restores its code" {
	play kills
}

@test "after a kill with no guardian, the target works and the next attach repairs it" {
	play kills-unguarded
}

@test "a kill at a random moment does not leave an injected call to a seccomp filter" {
	play kills-sandboxed
}

@test "a thread that is left in injected code closes its descriptors and restores itself" {
	play kills-in-stub
}

@test "the guardian has no name of pmbpf's, restores orphans, and is gone after a normal end" {
	play guardian
}

@test "a live pmbpf's patches are refused, and a dead one's are taken out" {
	play rival
}

@test "a window whose bytes are not the file's is refused, and left alone" {
	play foreign-bytes
}

@test "a limit on memory or files, or another tracer, gives advice and changes nothing" {
	play obstacles
}

@test "a child is patched and restored without root, in a container's filter" {
	play unprivileged
}
