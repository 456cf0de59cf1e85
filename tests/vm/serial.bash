# Talks to the running guest whose folder is $GUEST: see init for the other end.

# await_line REGEX [SECONDS]: waits for the guest to print it, unless the emulator ends first.
await_line() {
	local deadline=$((SECONDS + ${2:-240}))
	until grep -aq "$1" "$GUEST/serial.out"; do
		if ((SECONDS > deadline)) || ! kill -0 "$GUEST_PID" 2>/dev/null; then
			echo "the guest does not answer; its console ends:"
			tail -q -n 20 "$GUEST/serial.out" "$GUEST/qemu.log"
			kill "$GUEST_PID" 2>/dev/null
			return 1
		fi
		sleep 0.1
	done
}

# guest_shell FOLDER SCRIPT: runs it in the guest, and unpacks into the folder its stdout, stderr
# and status, and whatever else it left in /out.
guest_shell() {
	local id=$BASHPID-$RANDOM
	echo "$id $(base64 -w 0 <<<"$2")" 1<>"$GUEST/serial.in"
	await_line "^$id done" || return
	mkdir -p "$1"
	sed -n "s/^$id://p" "$GUEST/serial.out" | base64 -d | tar -xzmf - -C "$1"
}
