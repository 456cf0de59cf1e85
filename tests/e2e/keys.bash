# What the profiles of tests/targets/keyed.c and spanned.c must hold, here and in the guests.
# shellcheck disable=SC2016,SC2034 # jq has variables of its own, and the tests use these

# has_keys FUNCTION OBJECT: its rows have exactly those calls, and add up to its own.
has_keys() {
	holds "fn(\"$1\") | (.keys | map({(.key): .calls}) | add) == ($2)" \
		"fn(\"$1\")"' | ([.keys[].calls] | add) == .calls and all(.keys[]; adds_up)
		and ([.keys[] | wall.total // 0] | add) == (wall.total // 0)'
}

NUMBERS=(--func plain --key 'log2(arg0)' --func spares --key arg0 --func overwrites --key arg0
	--func eighth --key 'int(arg7)' --func descend --key arg0 --func advances --key turn)

numbers_are_counted() {
	has_keys plain '{"0": 8, "1": 8, "2": 16, "4": 32, "8": 64, "16": 128, "32": 256, "64": 288}'
	has_keys spares '{"0": 400, "1": 400}'
	has_keys overwrites '{"0": 200, "1": 200, "2": 200, "3": 200}'
	has_keys eighth '{"-2": 160, "-1": 160, "0": 160, "1": 160, "2": 160}'
	has_keys descend '[range(31) | {(tostring): 8}] | add'
	has_keys advances '{"0": 1, "1": 1, "2": 1}'
}

TEXTS=(--func named --key 'str(arg0)' --func erases --key 'str(arg0)' --func echo --key 'str(retval)'
	--func sized --key 'str(arg0, arg1)'
	--func matched --key 'str(arg0)' --where 'str(arg0) ~ "sel*t ?"' --where 'str(arg0) != "select 2"')

texts_are_counted() {
	has_keys named '{"never touched": 1, "[null]": 1, "[unreadable]": 2, "": 1,
		("x" * 255): 1, ("x" * 255 + "…"): 3}'
	has_keys sized '{ab: 1, "ab\\x00b": 1, "\\xff": 2}'
	has_keys erases '{secret: 1}'
	has_keys echo '{"never touched": 1}'
	has_keys matched '{"select 1": 2}'
	holds 'fn("matched").filtered == 6'
}

RESULTS=(--func sign --key 'int(retval)' --func relay --key 'int(arg0)' --where 'int(retval) < 0'
	--func may_jump --key retval)

results_are_counted() {
	has_keys sign '{"-1": 5, "0": 2, "1": 5}'
	has_keys relay '{"-2": 1, "-1": 1, "0": 1}'
	has_keys may_jump '{"0": 2, "1": 2, "[no return]": 2}'
	holds 'fn("relay").filtered == 3' 'fn("may_jump") | .returned == 4 and .unwound == 2'
}

ORDER=usdt:shop:order__start,usdt:shop:order__done
ORDERS=(-e page-faults --span "$ORDER" --key 'str(arg0)')

orders_are_counted() {
	has_keys "$ORDER" '{nothing: 1, cake: 1, tea: 40, bundle: 20}'
	holds "fn(\"$ORDER\")"' | .span and .returned == 61 and .unwound == 1
		and (.keys | map(select(.returned > 1) | {(.key): faults.min}) | add) == {tea: 2, bundle: 9}
		and (faults | .self == .total and .total < .sum)'
}
