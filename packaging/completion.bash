# Completion for pmbpf. Options come from its --help, and names from `pmbpf list --names`.
# shellcheck disable=SC2034 # bash-completion's functions use these variables

# Offers the lines of standard input that begin with the word. They are text, and never expanded.
_pmbpf_offer() {
	local line before=${1-} typed=${cur#"${1-}"}
	while IFS= read -r line; do
		[[ $line != "$typed"* ]] || COMPREPLY+=("$before$line")
	done
}

_pmbpf_offer_words() {
	_pmbpf_offer < <(printf '%s\n' "$@")
}

# Sets `program_at` to the index of the first operand, and `pid` to the first that -p names.
_pmbpf_read_line() {
	local i option_pattern
	for ((i = ${#command[@]} + 1; i < ${#words[@]}; i++)); do
		case ${words[i]} in
		-p | --pid) pid=${words[i + 1]%%,*} ;;
		--pid=*) pid=${words[i]#*=} ;;
		--) program_at=$((i + 1)) && return ;;
		-*) ;;
		*) program_at=$i && return ;;
		esac
		option_pattern=" ${words[i]}(, --[a-z-]+)? [^ ]"
		[[ ! ${words[i]} =~ ^[a-zA-Z-]+$ || ! $help =~ $option_pattern ]] || ((++i))
	done
}

# _pmbpf_names OPTION: functions or regions of the program or process on the line.
_pmbpf_names() {
	local target=("${words[program_at]-}") module='' kept=''
	[[ $program_at || $pid ]] || return
	target[0]=${target[0]/#\~/$HOME}
	[[ -z $pid ]] || target=(-p "$pid")
	# The shell replaces only what follows the last colon that is not quoted.
	[[ ! $cur =~ ^([^\'\"].*[^\\]:|[^\\\'\"]:) ]] || kept=${BASH_REMATCH[0]//\\/}
	cur=${cur#[\'\"]}
	cur=${cur//\\/}
	[[ ! $cur =~ ^[^:]+:([^:]|$) ]] || module=${cur%%:*}:
	_pmbpf_offer "$module" < <("$tool" list --names "$1" "${cur%%[(<[]*}*" "${target[@]}" 2>/dev/null)
	COMPREPLY=("${COMPREPLY[@]#"$kept"}")
	# This has the shell quote what is special in a name.
	compopt -o filenames 2>/dev/null
}

_pmbpf_events() {
	local before=${cur%"${cur##*,}"}
	_pmbpf_offer "$before" < <("$tool" list --events 2>/dev/null | awk '$2 == "yes" { print $1 }')
}

_pmbpf_columns() {
	local before=${cur%"${cur##*,}"}
	[[ ${cur#"$before"} != [+-]* ]] || before=${cur:0:${#before}+1}
	_pmbpf_offer "$before" < <(printf '%s\n' all cycles tsc calls cyc/call tsc/call us/call sd min \
		p50 p90 p99 max wall %run excl on-cpu off-cpu ctx-sw instr/call ipc observed \
		samples.self samples.total)
}

# Completes the value of the option before the word. Fails if it takes none.
_pmbpf_value() {
	case $prev in
	-f | --func | --charge | --hide | --focus | --annotate) _pmbpf_names --func ;;
	--region) _pmbpf_names --region ;;
	-e | --events | --event) _pmbpf_events ;;
	--columns) _pmbpf_columns ;;
	-p | --pid) _pids ;;
	-o | --output | --func-file | --symbols) _filedir ;;
	--cgroup) _filedir -d ;;
	--view) _pmbpf_offer_words flat top-down bottom-up ;;
	--by) _pmbpf_offer_words line thread process comm cmdline module ;;
	--data) _pmbpf_offer_words exact sampled ;;
	--engine) _pmbpf_offer_words uprobe patch ;;
	--exit) _pmbpf_offer_words auto uretprobe ret return-site ;;
	--format)
		if [[ ${command[*]} == diff ]]; then
			_pmbpf_offer_words table markdown json html
		else
			_pmbpf_offer_words table json csv html pprof folded trace
		fi
		;;
	*) return 1 ;;
	esac
	return 0
}

_pmbpf() {
	local cur prev words cword split tool help command=() program_at='' pid=''
	local commands=(sample list report diff doctor)
	_init_completion -s -n : || return
	tool=${words[0]/#\~/$HOME}
	[[ $cword == 1 || " ${commands[*]} " != *" ${words[1]} "* ]] || command=("${words[1]}")
	help=$("$tool" "${command[@]}" --help 2>/dev/null | grep -E '^ {2,6}-' | cut -c 1-26)
	_pmbpf_read_line

	if [[ ${command[*]} =~ ^(sample)?$ && $program_at ]] && ((cword >= program_at)); then
		((program_at == cword)) && compopt -o filenames 2>/dev/null
		_command_offset "$((COMP_CWORD - (cword - program_at)))"
		((cword > 1)) || _pmbpf_offer_words "${commands[@]}"
	elif _pmbpf_value; then
		return
	elif [[ $cur == -* ]]; then
		_pmbpf_offer < <(grep -oE -- '--[a-z-]+' <<<"$help")
	elif [[ ${command[*]} ]]; then
		_filedir
	fi
}

complete -F _pmbpf pmbpf
