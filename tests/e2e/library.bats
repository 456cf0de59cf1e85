#!/usr/bin/env bats
# libpmbpf: measuring from inside a program.
# shellcheck disable=SC2154 # the helpers set variables

load library

# stopwatch MODE [MASK]: runs it without privileges, for `holds`.
stopwatch() {
	as_nobody "$TARGETS/stopwatch" "$@"
	echo "$output" >"$PROFILE"
}

@test "without privileges, 1,000 touched pages are 1,000 page faults" {
	stopwatch pages
	holds '.faults | near(1000; 1)' '.multiplexed == 0'
}

@test "start and stop add up, and nothing is counted while stopped" {
	stopwatch pairs
	holds '.faults | near(1000; 1)'
	stopwatch idle
	holds '.faults == 0 and .switches == 0 and .major == 0'
	stopwatch reset
	holds '.faults | near(1000; 1)'
}

@test "without privileges, each sleep is a context switch" {
	stopwatch naps
	holds '.switches >= 15'
}

@test "an event that was not asked for, or cannot be counted, is unmeasured and not zero" {
	stopwatch pages 0x80
	holds '.events == 128 and .switches == null and .cycles == null'
	stopwatch hops
	has_pmu || holds '.cycles == null and .bus == null and .events % 128 == 0 and .coverage == 0'
	(($(</proc/sys/kernel/perf_event_paranoid) < 2)) || holds '.migrations == null and .events < 1024'
}

@test "with privileges, each move to another CPU is a migration" {
	needs_root
	needs_two_cpus
	"$TARGETS/stopwatch" hops >"$PROFILE"
	holds '.migrations == 10'
}

@test "a measurement counts the thread that starts it, and no other" {
	stopwatch neighbour
	holds '.faults < 50'
	stopwatch handed-over
	holds '.faults | near(1000; 1)'
	stopwatch forked
	holds '.faults | between(1000; 1050)'
	stopwatch torn
	holds '.faults == null'
}

@test "unless CYCLE_COUNTERS_ asks, nothing is printed or saved" {
	for setting in --unset=CYCLE_COUNTERS_ CYCLE_COUNTERS_={,0,n,-1,1x}; do
		PMBPF_OUTPUT=$PROFILE attempt env "$setting" "$TARGETS/marked" nested
		exits 0
		equal "$output$stderr" ''
		[[ ! -e $PROFILE ]]
	done
}

@test "true and on count too, and a view that the library cannot give points to --region" {
	level=true counting "$TARGETS/marked" nested
	rm profile.json
	level=ON counting "$TARGETS/marked" nested
	pmbpf report --format folded profile.json
	exits 125
	matches "$stderr" 'library records no call paths.*--region'
	pmbpf report --per-thread profile.json
	matches "$stderr" '--region .* --per-thread'
}

@test "the table has a row for each region that ran, under the name of its clock" {
	CYCLE_COUNTERS_=1 as_nobody "$TARGETS/marked" nested
	equal "$(calls_of :outer) $(calls_of inlined) $(calls_of :inner)" '100 200 100'
	matches "$stderr" ':outer \[.*marked\.c\]$'
	lacks "$stderr" 'unused|:step|last calls'
	has_pmu || { matches "$stderr" 'wall-tsc +calls' && lacks "$stderr" 'cyc'; }
}

@test "regions nest: an outer one's own share is its total less the inner ones'" {
	counting "$TARGETS/marked-shared" nested
	holds "$TICKS"' (fn(":outer") | ticks | .total - .self)
		== ([fn("inlined"), fn(":inner") | ticks.total] | add)' \
		"$TICKS"' all(.functions[] | ticks; ([.histogram[][2]] | add) == .samples)'
}

@test "a recursion counts once in the total, and what is too deep is lost" {
	counting "$TARGETS/marked" recursive 1000
	holds "$TICKS"' fn("descend") | all_returned(1000) and (ticks | .total == .max and .self == .total)'
	counting "$TARGETS/marked" recursive 70000
	holds 'fn("descend") | .calls == 70000 and .lost > 0 and .open == 0'
	says 'descend are lost'
}

@test "8 threads give exact counts, which outlive them, and ThreadSanitizer finds no race" {
	CYCLE_COUNTERS_=y as_nobody "$TARGETS/marked" threads
	equal "$(calls_of :step)" 160000
	# Its runtime cannot cope with every layout of the address space.
	level=5 counting setarch -R "$TARGETS/marked-tsan" threads
	lacks "$stderr" ThreadSanitizer
	holds 'fn(":step") | all_returned(160000)'
}

@test "the table can be displayed in a signal handler, with regions open" {
	counting "$TARGETS/marked" signalled
	equal "$(grep -c 'function \[file\]' <<<"$stderr")" 201
	matches "$(row_of :forever)" '^ +- +1 +- +- .*\(1 open\)'
	holds "fn(\":step\") | all_returned($output)" 'fn(":handler") | .calls == 200 and .open == 0'
}

@test "DOWN switches one label off, in every file and in a call that is open" {
	counting "$TARGETS/marked" switched
	holds 'fn(":step") | all_returned(5)' 'fn(":outer") | all_returned(1)' \
		"$TICKS"' [fn(":paused"), fn(":gap"), fn(":whole") | ticks.total] | .[0] + .[1] <= .[2]'
}

@test "a greater number shows that many last calls, oldest first" {
	level=4 counting "$TARGETS/marked" growing
	holds "$TICKS [$(sed -n 's/.*last calls: *//p' <<<"$stderr" | tr -s ' ' ,)] as \$last
		| fn(\":loop\") | ticks | (\$last | add) == .sum and (\$last | min) == .min"
	level=2 counting "$TARGETS/marked" growing
	# The last call takes a million rounds.
	matches "$stderr" 'last calls: +[0-9]+ +[0-9]{4,}$'
}

@test "a label in two files has two rows, and a TOC may be in another function" {
	counting "$TARGETS/marked" twins
	holds '[.functions[] | [.name, (.file | sub(".*/"; "")), .calls]] | sort
		== [[":step", "marked.c", 3], [":step", "twin.c", 7]]'
	counting "$TARGETS/marked" split
	holds 'fn(":split") | all_returned(10)'
}

@test "a TOC without its TIC is ignored, and a TIC without its TOC is unwound or open" {
	counting "$TARGETS/marked" unbalanced
	holds 'fn(":around") | all_returned(1)' 'fn(":abandoned") | .unwound == 2 and .open == 1'
	says 'ignored 2 TOC of :split'
}

@test "a forked child counts from zero, and saves a profile of its own" {
	counting "$TARGETS/marked" forked
	holds 'fn(":step") | all_returned(7)'
	PROFILE=$PROFILE.$output holds 'fn(":step") | all_returned(3)' 'fn(":across") | all_returned(1)'
}

@test "a plugin's counts outlive it, and one with its own copy of the library can be unloaded" {
	counting "$TARGETS/marked-shared" plugin "$TARGETS/libtwin.so"
	holds 'fn("plugged") | all_returned(2) and (.module | endswith("/libtwin.so"))'
	CYCLE_COUNTERS_=y attempt "$TARGETS/marked" plugin "$TARGETS/libtwin-alone.so"
	exits 0
}

@test "C++ inline functions and templates have a row each" {
	build_inlines g++ -O2
	counting ./inlines
	has_rows_of_inlines
}

@test "report and diff read the profile, which is saved where the program started" {
	counting "$TARGETS/marked" pages
	pmbpf report "$PROFILE"
	exits 0
	matches "$output" ':touch'
	has_pmu || { matches "$output" 'wall-tsc +calls' && holds 'unmeasured("cycles")'; }
	pmbpf diff "$PROFILE" "$PROFILE"
	exits 0
	matches "$output" ':touch'
}

@test "a profile that cannot be saved is reported, and leaves the exit status alone" {
	for file in /dev/full missing/profile.json; do
		CYCLE_COUNTERS_=y PMBPF_OUTPUT=$file attempt "$TARGETS/marked" nested
		exits 0
		matches "$stderr" "cannot save the profile as .*$file"
	done
}

@test "the libraries define only their own names, and need only libc" {
	local names
	names=$(nm -gj --defined-only "$BUILD/libpmbpf.a" && nm -Dj --defined-only "$BUILD/libpmbpf.so")
	matches "$names" pmbpf_measurement_new
	equal "$(grep -Ev '^(pmbpf_.*|display_cycle_counters|.*:|)$' <<<"$names")" ''
	equal "$(objdump -p "$BUILD/libpmbpf.so" | awk '/NEEDED|SONAME/ && !/ld-linux/ { print $2 }' | xargs)" \
		'libc.so.6 libpmbpf.so.0'
	lacks "$(nm -uj "$BUILD/libpmbpf.a")" '^(_?exit|quick_exit|abort|signal|sigaction)$'
}

@test "the headers compile without a warning as C99 and as C++, under gcc and clang" {
	local strict=(-pedantic -Wall -Wextra -Wshadow -Wundef -Werror -I"$ROOT/include" -o strict)
	for compiler in {gcc,clang}' -std=c99 -Wdeclaration-after-statement -O2' \
		{g++,clang++}' -xc++ -std=c++11 -Wold-style-cast -Wzero-as-null-pointer-constant -fPIC'; do
		$compiler "${strict[@]}" "$ROOT/tests/library/strict.c" -xnone "$BUILD/libpmbpf.a"
		counting ./strict
		holds 'fn(":defined_elsewhere") | all_returned(1)' '.functions | length == 2'

		$compiler "${strict[@]}" -DPMBPF_DISABLE "$ROOT/tests/library/strict.c"
		lacks "$(readelf -nsW strict)" 'pmbpf|stapsdt'
	done
}

@test "the examples build as they say, and run" {
	cc -O2 -I"$ROOT/include" "$ROOT/examples/measurement.c" "$BUILD/libpmbpf.a" -o measurement
	as_nobody measurement
	matches "$output" '^page faults +[1-9]'
	cc -O2 -I"$ROOT/include" "$ROOT/examples/cycle_counter.c" "$BUILD/libpmbpf.a" -o cycle_counter
	CYCLE_COUNTERS_=y as_nobody cycle_counter
	equal "$(calls_of median) $(calls_of :fill) $(calls_of :sort)" '100 100 100'
}
