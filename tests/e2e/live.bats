#!/usr/bin/env bats
# --live, in a tmux server of the test's own.
# shellcheck disable=SC2154 # the helpers set variables

load common

term() {
	tmux -u -S tmux.socket -f /dev/null "$@" 3>&-
}

teardown() {
	[[ ! -S tmux.socket ]] || term kill-server 2>/dev/null || true
	end_background
}

press() {
	term send-keys "$@"
}

# The whole screen is one string, with | for each line's end.
is_on_screen() {
	term capture-pane -p | tr '\n' '|' | grep -E -- "$1" >/dev/null
}

is_off_screen() {
	! is_on_screen "$1"
}

shows() {
	local pattern
	for pattern; do
		eventually is_on_screen "$pattern" || fail "$(term capture-pane -p)" || return
	done
}

modes_are() {
	[[ $(term display-message -p '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}') == "$1" ]]
}

# live ARGUMENT...: types the command into a shell that leaves the terminal's modes alone.
live() {
	needs_root
	term new-session -d -x 100 -y 40 env -u ENV PS1='ready ' dash -i
	shows '^ready'
	tty=$(term display-message -p '#{pane_tty}')
	shell_modes=$(stty -g -F "$tty")
	printf '%q ' exec env "${LIVE_ENV[@]}" "$PMBPF" "$@" >command.sh
	press 'bash command.sh' Enter
	shows '^(counting|STOPPED)'
	pmbpf_pid=$(pgrep -P "$(term display-message -p '#{pane_pid}')")
	started+=("$pmbpf_pid")
}

watch_target() {
	live --live -i 100ms -p "$target_pid" "$@"
}

is_restored() {
	eventually modes_are '0 1 0'
	shows 'ready *\|*$'
	equal "$(stty -g -F "$tty")" "$shell_modes"
}

ends_with_status() {
	is_restored
	# shellcheck disable=SC2016 # for the other shell
	press 'echo status $?' Enter
	shows "status $1\|"
}

@test "the list sorts, filters and opens a function, and q leaves the report on a sane terminal" {
	start_target "$TARGETS/obey"
	watch_target --func tick --func nap -e context-switches
	ask "call 321"
	ask "nap 400"
	shows 'by wall.* nap\|.* 321 .* tick\|'
	press Left Left Left Left Left Left Left Left
	shows 'by calls.* 321 .* tick\|.* nap\|'
	press o
	shows 'by calls reversed.* nap\|.* tick\|'
	press Right Right Right
	shows 'by min reversed.* min .* function'
	press / T I Enter
	shows 'filter: TI.* tick\|'
	is_off_screen ' nap\|'
	press Enter
	shows 'obey\.c:[0-9]+' 'calls 321' 'Histogram of wall-ns.*█' "Slowest calls.* $target_pid "
	press e
	shows 'Histogram of cpu-ns'
	press End
	shows "Threads.*tid $target_pid obey"
	press '?'
	shows 'reverse the order'
	press q
	ends_with_status 0
	shows ' 321 .* tick'
	ask code intact
}

@test "the tail is in sight at 80 columns, and the others by sorting or in a wider window" {
	start_target "$TARGETS/obey"
	watch_target --func tick --columns -sd
	ask "call 321"
	term resize-window -x 80 -y 20
	shows 'calls .*µs/call +p99 +max +wall [^|]*> function\|[^|]* 321 .* tick\|'
	press Left Left Left
	shows 'by p90.* p90 +p99 +max '
	term resize-window -x 200 -y 20
	shows 'µs/call +min +p50 +p90 +p99 +max +wall .* off-CPU [^|>]* function\|'
	term resize-window -x 50 -y 20
	shows '/ filter  Enter open(\||$)'
}

@test "keys stop, start, reset, show the interval, and save without overwriting" {
	start_target "$TARGETS/obey"
	watch_target --func tick
	ask "call 111"
	press s
	shows '^STOPPED'
	ask code intact
	ask "call 5000"
	press s
	shows '^counting'
	ask "call 222"
	shows ' 333 .* tick'
	press i
	shows 'Nothing in this interval'
	press i w profile.json Enter
	shows 'Saved profile.json'
	holds 'fn("tick") | all_returned(333)'
	press r
	shows 'since the reset.*No calls yet'
	press w profile.json Enter
	shows 'Not saved: profile.json exists'
	holds 'fn("tick") | all_returned(333)'
	press w out.csv Enter w Enter
	shows 'Saved pmbpf-'
	matches "$(cat out.csv)" '^elapsed_ns,'
	"$PMBPF" report pmbpf-*.json
}

@test "the screen survives any size and Ctrl-Z, and names stay text" {
	objcopy --redefine-sym $'tick=tick漢字\e[2J\n' "$TARGETS/obey" program
	start_target ./program
	LIVE_ENV=(LC_ALL=C)
	watch_target --func 'tick*'
	ask "call 77"
	local row=' 77 .* tick漢字\\x1b\[2J\\n\|' size
	shows "$row"
	for size in 1x1 3x2 12x7; do
		term resize-window -x "${size%x*}" -y "${size#*x}"
		press Enter n '?' BSpace / t BSpace Enter Right Left
		sleep 0.1
	done
	term resize-window -x 200 -y 12
	shows "$row" ' p99 ' '\? help[^|]*\|$'
	press C-z
	is_restored
	press fg Enter
	eventually modes_are '1 0 1'
	shows "$row"
	press C-c
	ends_with_status 0
}

@test "a signal, fatal or not, and the target's end all restore the terminal" {
	start_target "$TARGETS/obey"
	local signal
	for signal in TERM:0 ABRT:134; do
		watch_target --func tick
		prlimit --core=0 --pid "$pmbpf_pid"
		kill "-${signal%:*}" "$pmbpf_pid"
		ends_with_status "${signal#*:}"
		term kill-server
		rm -f tmux.socket
	done
	watch_target --func tick
	tell "exit 0"
	ends_with_status 0
}

@test "pmbpf detaches when the terminal goes away, even under nohup" {
	start_target "$TARGETS/obey"
	LIVE_ENV=(--ignore-signal=HUP)
	watch_target --func tick -o "$PROFILE"
	term kill-server
	eventually has_ended "$pmbpf_pid"
	holds .final
	ask code intact
}

@test "what a launched program prints does not stay on the screen" {
	cp "$TARGETS/obey" program
	mkfifo input
	local input
	exec {input}<>input
	live --live -i 100ms --func "$PWD/program:tick" sh -c 'exec ./program <input'
	printf 'call 1\n%.0s' {1..60} >&"$input"
	shows '^counting.* 60 .* tick\|'
	eventually is_off_screen '\| *ok'
	echo "exit 3" >&"$input"
	ends_with_status 3
}

@test "a terminal that has stopped reading holds up neither the end nor the report" {
	start_target "$TARGETS/obey"
	live --live -i 100ms -p "$target_pid" --func tick -o "$PROFILE"
	ask "call 5"
	# As ^S would, had the screen not turned it off.
	python3 -c 'import os, sys, termios; termios.tcflow(os.open(sys.argv[1], os.O_RDWR), termios.TCOOFF)' "$tty"
	kill -TERM "$pmbpf_pid"
	eventually has_ended "$pmbpf_pid"
	holds .final 'fn("tick") | all_returned(5)'
	ask code intact
	equal "$(stty -g -F "$tty")" "$shell_modes"
}

@test "a save that does not fit says so, and leaves no file" {
	start_target "$TARGETS/obey"
	watch_target --func tick
	prlimit --fsize=100 --pid "$pmbpf_pid"
	ask "call 7"
	press w profile.json Enter
	shows 'Not saved: profile.json: File too large' ' 7 .* tick'
	[[ ! -e profile.json ]]
}

has_colour() {
	term capture-pane -ep | grep -E $'\e''\[3[0-7]m' >/dev/null
}

@test "NO_COLOR takes the colour away" {
	start_target "$TARGETS/obey"
	watch_target --func tick --paused
	has_colour
	term kill-server
	rm -f tmux.socket
	LIVE_ENV=(NO_COLOR=1)
	watch_target --func tick --paused
	run ! has_colour
}

@test "samples show as a list and as trees" {
	start_target "$TARGETS/obey"
	tell "call 1000000000000"
	live sample --live -i 100ms -p "$target_pid"
	shows 'self +samples +total' '% +[0-9]+ +(obey|serve|tick) in obey'
	press v
	shows 'Top-down.*main.*serve'
	press v
	shows 'Bottom-up.*serve.*main'
	press v / main Enter Enter
	shows 'paths through it.*serve'
	press q
	ends_with_status 0
}

@test "without a terminal that can draw, --live says so before it launches anything" {
	needs_root
	attempt setsid --wait "$PMBPF" --live --func main touch ran
	exits 125
	says 'needs a terminal'
	term new-session -d "TERM=dumb '$PMBPF' --live --func main touch ran; sleep 60"
	shows "cannot draw on a terminal of type 'dumb'"
	[[ ! -e ran ]]
}

@test "keys are listed under their function, and one can be opened" {
	start_target "$TARGETS/obey"
	watch_target -f nap --key arg0 --slowest 2
	ask "nap 3"
	ask "nap 3"
	shows 'nap by arg0 *\|[^|]* 2 [^|]*    3 *\|'
	press Down Enter
	shows '\|a key of nap' 'Slowest calls.*\|    arg0 = 3'
}
