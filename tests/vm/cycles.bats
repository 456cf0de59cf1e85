#!/usr/bin/env bats
# With -icount shift=1, an instruction takes two cycles.

load common

@test "cycles are twice the instructions" {
	measure -e cycles,instructions --func 'loop_*' exact alone
	executes loop_2002 2002
	executes loop_200002 200002
	holds 'fn("loop_1").counters.cycles | exactly(2)' \
		'fn("loop_2002").counters.cycles | exactly(4004)' \
		'fn("loop_200002").counters.cycles | exactly(400004)'
}
