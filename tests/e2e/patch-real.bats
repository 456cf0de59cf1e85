#!/usr/bin/env bats
# Debian's own programs, with every function of their main module patched.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# runs_under ENGINE OPTION COMMAND...: as `unharmed`, into the profile ENGINE.json.
runs_under() {
	PROFILE=$PWD/$1.json
	# Through a pipe, as Python does more for a file to which pmbpf has already written.
	attempt setarch -R bash -o pipefail -c '"$@" <input 2>&1 >seen | cat >&2' - "$PMBPF" \
		--engine "$1" "$2" -o "$PROFILE" "${@:3}"
	exits 0
	cmp seen expected
	holds '.final and all(.functions[]; adds_up and .open == 0 and .lost == 0)'
}

# unharmed OPTION COMMAND...: it prints what it does untraced, given the file ./input.
unharmed() {
	needs_root
	touch input
	"${@:2}" <input >expected
	[[ -s expected ]]
	runs_under patch "$@"
	holds 'called | length > 30' 'all(.warnings[]; contains("stopped being counted") | not)' \
		'.functions | (map(select(.engine == "patch")) | length) > 0.85 * length'
}

counts() {
	figure 'called[] | "\(.name) \(.address) \(.calls) \(.returned)"' | sort
}

# The same, and its counts are the uprobe engine's.
agrees() {
	unharmed "$@"
	local patched
	patched=$(counts)
	runs_under uprobe "$@"
	equal "$patched" "$(counts)"
}

@test "sqlite3 is unharmed, and has the counts of uprobes" {
	cp "$E2E/../targets/queries.sql" input
	agrees '--func=libsqlite3:*' /usr/bin/sqlite3 -init /dev/null :memory:
}

@test "python3 is unharmed, and has the counts of uprobes" {
	PYTHONHASHSEED=1 agrees "--func=$(realpath /usr/bin/python3):*" /usr/bin/python3 -P -S -c '
try:
    print(sum(i * i for i in range(1000)), {}["missing"])
except KeyError as error:
    print(repr(error))'
}

@test "perl is unharmed, and has the counts of uprobes" {
	PERL_HASH_SEED=1 PERL_PERTURB_KEYS=0 agrees '--func=/usr/bin/perl:*' /usr/bin/perl -e '
		my %seen = map { $_ => $_ * $_ } 1 .. 100;
		eval { die "caught\n" };
		print $@, join(",", grep { /9$/ } sort { $a <=> $b } values %seen), "\n"'
}

@test "bash is unharmed through subshells, pipes, traps and errors" {
	unharmed '--func=/usr/bin/bash:*' /usr/bin/bash --norc -c '
		trap "echo trapped" USR1
		square() { echo $(($1 * $1)); }
		for i in 1 2 3; do echo "$(square $i)" | cat; done
		kill -USR1 $$
		eval "echo \$((1 / 0))" 2>/dev/null
		echo done'
}

@test "bash has the counts of uprobes" {
	agrees '--func=/usr/bin/bash:*' /usr/bin/bash --norc -c 'for i in {1..20}; do echo "$((i * i))"; done'
}

# Debian's git is stripped, so its functions go by their addresses.
@test "git is unharmed, and has the counts of uprobes" {
	seq 300 >old
	seq 2 3 400 >new
	git init -q .
	git add old new
	unwind_table_functions /usr/bin/git >functions
	agrees --func-file=functions /usr/bin/git diff :old :new
}

@test "gofmt is unharmed, and its own functions have the counts of uprobes" {
	cp "$E2E/../targets/parked-go.go" input
	unharmed '--func=gofmt:*' gofmt
	local own='[called[] | select(.name | startswith("go/")) | [.name, .calls]]' patched
	patched=$(figure "$own")
	measure -f 'go/*' gofmt <input
	holds "$patched as \$patched | (\$patched | length > 100) and (\$patched - $own == [])"
}
