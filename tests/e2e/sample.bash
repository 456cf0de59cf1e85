# Assertions on sampled stacks, here and in guests. sample.jq has their vocabulary.

sample_figure() {
	figure "include \"sample\"; $1"
}

# stacks_hold FILTER...: each is true of the last dump.
stacks_hold() {
	local filter
	for filter; do
		[[ $(sample_figure "$filter") == true ]] ||
			fail "not true: $filter" "$(sample_figure stacks_in_brief)" || return
	done
}

# finds_split TIMES: the shares of `sampled split` are within 5 points of the CPU times it printed.
finds_split() {
	stacks_hold "$1 as \$used | . as \$profile | all(\$used | keys[]; . as \$path
		| (\$profile | share(on(\";split;\"); on(\";main;split;\\(\$path);\")))
			- 100 * \$used[\$path] / (\$used | add) | fabs <= 5)" \
		'reached("compare"; ";main;split;(sorts;qsort(_r)?|walks;tsearch);(.*;)?compare;")' \
		'share(on(";walks;"); on(";main;split;walks;[^;]+;")) > 50' \
		'share(on(";formats;"); on(";main;split;formats;(__)?snprintf")) > 50'
}
