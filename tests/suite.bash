# suite COMMAND...: runs a command that prints TAP, between two lines by which tests/tally judges
# it on its own. Otherwise one that crashes, leaks or runs nothing would hide among the others.
suite() {
	echo "# suite begins: $*"
	"$@" 2>&1 </dev/null
	echo "# suite ends: $?"
}
