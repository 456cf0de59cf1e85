#!/usr/bin/env bats
# The patch engine's windows and trampolines, on real code.
# shellcheck disable=SC2154 # the helpers set variables

load common

WINDOWS=$E2E/../windows

needs_x86_64() {
	[[ $(uname -m) == x86_64 ]] || skip "only x86-64 has windows of several instructions"
}

library() {
	gcc -print-file-name="$1"
}

# windows_are_sound exits|all FILE [ARGUMENT...]
windows_are_sound() {
	"$TARGETS/windows-list" "$1" "$2" >windows
	attempt "$WINDOWS/check" "$2" windows "${@:3}"
	exits 0
}

# runs_alike FILE FUNCTIONS TRIALS
runs_alike() {
	attempt "$TARGETS/windows-displace" "$1" "${SEED:-1}" "$2" "$3"
	exits 0
	echo "$output" >"$PROFILE"
}

@test "each kind of displaced instruction does what it did, and its hook sees what it would" {
	runs_alike "$TARGETS/windows-shapes" 1000 40
	holds '.windows > 50 and .hits > 2000'
}

@test "so do the instructions of the C library and of SQLite" {
	for name in libc.so.6 libsqlite3.so.0; do
		runs_alike "$(library "$name")" 50 2
		holds '.windows > 2000 and .hits >= .windows'
	done
}

@test "so do those of a Go program" {
	runs_alike "$TARGETS/panics-go" 100 2
	holds '.windows > 2000 and .hits >= .windows'
}

@test "in 97% of the functions of common libraries and of Redis, every entry and exit has a window" {
	for file in "$(library libsqlite3.so.0)" "$(library libc.so.6)" "$(library libstdc++.so.6)" \
		"$(command -v redis-server)"; do
		read -r _ fitting _ functions < <("$TARGETS/windows-list" exits "$file" | tail -n 1)
		((functions > 1000 && 100 * fitting >= 97 * functions)) ||
			fail "$fitting of $functions in $file"
	done
}

@test "objdump finds nothing that leads inside a window of the C library" {
	needs_x86_64
	windows_are_sound exits "$(library libc.so.6)"
}

@test "no label of the compiler's lies inside any window of a stripped program" {
	needs_x86_64
	for compiler in 'g++ -O2' 'g++ -Os -fno-pie -no-pie' 'g++ -O2 -mcmodel=large' \
		'clang++ -O2 -fno-addrsig -fno-verbose-asm'; do
		$compiler -S -o all.s "$WINDOWS/labels.cpp"
		# gcc also leaves labels that nothing refers to.
		grep -oE '\.L[0-9]+\b' all.s | sort | uniq -u | sed 's/$/:/' | grep -vxFf - all.s >used.s
		$compiler -Wa,-L -Wl,--discard-none -o labelled used.s
		strip -o stripped labelled
		windows_are_sound all stripped --labels labelled
	done
}

@test "in Go no window holds a possible fault, and no jump covers a point of preemption" {
	needs_x86_64
	GOCACHE=$BUILD/go-cache go build -buildvcs=false -gcflags=-S -gcflags=strconv=-S -o program \
		"$E2E/../targets/panics-go.go" 2>listing
	windows_are_sound exits program --go listing
}
