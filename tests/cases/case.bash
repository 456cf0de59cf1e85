# What the runners of cases share, on this machine and in emulated guests.

CASES=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

# case_load NAME: sets case_why, case_arch, case_build and case_arguments (pmbpf's).
case_load() {
	local fields
	mapfile -t fields < <(jq -r '.why, .arch // "", .build, .options[]?,
		([.func // empty] | flatten[] | "--func", .)' "$CASES/$1/case.json")
	# shellcheck disable=SC2034 # for the caller
	case_why=${fields[0]} case_arch=${fields[1]} case_build=${fields[2]} \
		case_arguments=("${fields[@]:3}")
}

# case_faults NAME STATUS FOLDER ENGINE: prints what is wrong with the run that left stdout, stderr
# and profile.json in the folder, or nothing.
case_faults() {
	local faults
	touch "$3/profile.json"
	faults=$(jq -rs -f "$CASES/judge.jq" --slurpfile case "$CASES/$1/case.json" \
		--arg engine "$4" --argjson status "$2" --rawfile stdout "$3/stdout" "$3/profile.json" 2>&1) ||
		faults="the profile cannot be read: $faults"
	if [[ $faults ]]; then
		echo "$faults"
		tail -n 3 "$3/stderr"
	fi
}

# case_report NAME FAULTS: prints the result of the loaded case, as TAP.
case_report() {
	if [[ $2 ]]; then
		printf 'not ok %s: %s\n# %s\n' "$1" "$case_why" "${2//$'\n'/$'\n'# }"
	else
		echo "ok $1"
	fi
}
