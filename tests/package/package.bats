#!/usr/bin/env bats
# What users install, each run away from the checkout. `make test-package` builds it first.
# shellcheck disable=SC2154 # set by the helpers

load ../e2e/common

CHECKOUT=$(realpath "$BATS_TEST_DIRNAME/../..")

setup_file() {
	export CLONE=$BATS_FILE_TMPDIR/a-clone STAGE="$BATS_FILE_TMPDIR/stage area"
	git clone -q "$CHECKOUT" "$CLONE"
	make -s -C "$CLONE" -j "$(nproc)" install BUILD=build CFLAGS=-O0 DESTDIR="$STAGE" PREFIX=/opt/p
}

# does_main_job COMMAND...: it measures obey, and counts right.
does_main_job() {
	needs_root
	cp "$TARGETS/obey-static" obey
	attempt "$@" --format json --func tick ./obey <<<"call 123"
	exits 0
	tail -n 1 <<<"$stderr" >"$PROFILE"
	holds 'fn("tick") | all_returned(123)'
}

# on_private_system SCRIPT: with the packages installed by dpkg, where nobody else sees them.
on_private_system() {
	needs_root
	mkdir -p layers
	# shellcheck disable=SC2016 # for the inner shell
	attempt unshare --mount bash -euc '
		mount -t tmpfs none layers
		for folder in usr etc var; do
			mkdir layers/$folder layers/$folder.work
			mount -t overlay none -o lowerdir=/$folder,upperdir=layers/$folder,workdir=layers/$folder.work /$folder
		done
		dpkg --no-triggers -i "$0"/deb/*.deb >&2
		eval "$1"' "$BUILD" "$1"
	exits 0
}

# completes LINE: prints what Tab offers where the line has a ^.
completes() {
	# shellcheck disable=SC2016 # for the inner shell
	PATH=$STAGE/opt/p/bin:$PATH bash -c '
		source /usr/share/bash-completion/bash_completion
		source "$0/opt/p/share/bash-completion/completions/pmbpf"
		before=${1%^*} COMP_LINE=${1/^/}
		COMP_POINT=${#before}
		read -ra COMP_WORDS <<<"$1"
		read -ra typed <<<"$before^"
		COMP_CWORD=$((${#typed[@]} - 1))
		COMP_WORDS[COMP_CWORD]=${typed[-1]%^}
		_pmbpf 2>/dev/null
		printf "%s\n" "${COMPREPLY[@]}" | sort -u' "$STAGE" "$1"
}

@test "a clone in another folder builds and installs a command that needs nothing of it" {
	mv "$CLONE" "$CLONE.away"
	does_main_job "$STAGE/opt/p/bin/pmbpf" || failed=1
	mv "$CLONE.away" "$CLONE"
	[[ -z ${failed-} ]]
}

@test "pkg-config builds a program with the installed library, by its soname" {
	ln -s "$STAGE" stage
	flags=$(PKG_CONFIG_SYSROOT_DIR=stage PKG_CONFIG_PATH=stage/opt/p/lib/pkgconfig \
		pkg-config --cflags --libs pmbpf)
	for example in "$STAGE"/opt/p/share/doc/pmbpf/examples/{cycle_counter,measurement}.c; do
		# shellcheck disable=SC2086 # several arguments
		cc -o example "$example" $flags
		matches "$(readelf -d example)" 'NEEDED.*libpmbpf\.so\.0'
		LD_LIBRARY_PATH=stage/opt/p/lib ./example
	done
}

@test "the manual pages are well formed, and hold every option" {
	for command in '' sample list report diff doctor; do
		page=$STAGE/opt/p/share/man/man1/pmbpf${command:+-}$command.1
		MANWIDTH=200 attempt man --warnings -l "$page"
		equal "$stderr" ''
		mapfile -t options < <("$PMBPF" ${command:+"$command"} --help | grep -oE -- '--[a-z-]+')
		matches "$output" "${options[@]}"
	done
}

@test "Tab offers commands, options, values, and the program's functions" {
	cp "$TARGETS/obey" obey
	matches "$(completes 'pmbpf doc^')" '^doctor$'
	equal "$(completes 'pmbpf --slow^')" $'--slower-than\n--slowest'
	equal "$(completes 'pmbpf diff --f^')" $'--fail-above\n--format'
	equal "$(completes 'pmbpf report --view t^')" top-down
	equal "$(completes 'pmbpf report --columns calls,+of^')" calls,+off-cpu
	equal "$(completes 'pmbpf -e wall-ns,page^ ./obey')" wall-ns,page-faults
	equal "$(completes 'pmbpf -i 1 --func tic^ --raw ./obey')" tick
	equal "$(completes 'pmbpf list --func tic^ obey')" tick
}

@test "Tab goes on in a C++ name that it has begun" {
	objcopy --redefine-sym tick=_ZN3geo4areaEi --redefine-sym nap=_ZN3geo4areaEd "$TARGETS/obey" obey
	equal "$(completes 'pmbpf -f geo::ar^ ./obey')" $'area(double)\narea(int)'
	equal "$(completes 'pmbpf -f geo::area\(i^ ./obey')" 'area(int)'
	equal "$(completes "pmbpf -f 'geo::area(i^ ./obey")" 'geo::area(int)'
}

@test "Tab runs nothing that a function's name holds" {
	# shellcheck disable=SC2016 # the name itself
	objcopy --redefine-sym 'tick=tick$(>ran)' "$TARGETS/obey" obey
	# shellcheck disable=SC2016
	equal "$(completes 'pmbpf --func tic^ ./obey')" 'tick$(>ran)'
	[[ ! -e ran ]]
}

@test "uninstall removes all that install made" {
	cp -a "$STAGE" stage
	touch stage/opt/p/bin/other
	make -s -C "$CLONE" uninstall DESTDIR="$PWD/stage" PREFIX=/opt/p
	equal "$(find stage ! -type d)" stage/opt/p/bin/other
}

@test "lintian finds no error in the three packages" {
	equal "$(cd "$BUILD/deb" && printf '%s\n' *.deb | cut -d_ -f1 | sort)" \
		$'libpmbpf-dev\nlibpmbpf0\npmbpf'
	attempt lintian --allow-root --fail-on error "$BUILD"/deb/*.deb
	exits 0
}

@test "the installed packages measure a program, and link one" {
	cp "$TARGETS/obey" "$CHECKOUT"/examples/*.c .
	# shellcheck disable=SC2016 # for the inner shell
	on_private_system 'echo "call 123" | /usr/bin/pmbpf -o profile.json --func tick ./obey
		for example in *.c; do cc -o example "$example" $(pkg-config --cflags --libs pmbpf); ./example; done'
	holds 'fn("tick") | all_returned(123)'
}

@test "under the real sudo, the program and the report are the user's" {
	# shellcheck disable=SC2016 # for the inner shell
	on_private_system 'echo "nobody ALL=(root) NOPASSWD: /usr/bin/pmbpf" >/etc/sudoers.d/test
		cd /var/tmp
		setpriv --reuid=nobody --regid=nogroup --clear-groups \
			sudo /usr/bin/pmbpf -o report.json --func libc:getuid id -ru
		stat -c %U report.json'
	equal "$output" "$(id -u nobody)"$'\nnobody'
}

@test "a user with only the capabilities that doctor names can launch and attach" {
	needs_root
	[[ $(printf '6.10\n%s\n' "$(uname -r)" | sort -V | head -n 1) == 6.10 ]] && last=';' || last=')'
	as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
	exec {tool}<"$STAGE/opt/p/bin/pmbpf"
	attempt "${as_nobody[@]}" "/proc/self/fd/$tool" doctor
	exits 125
	named=$(grep -m 1 capabilities <<<"$output" | cut -d "$last" -f 1 | grep -o 'CAP_[A-Z_]*' |
		sed 's/CAP_/+/' | tr '[:upper:]' '[:lower:]' | paste -sd,)
	capable=("${as_nobody[@]}" --inh-caps "$named" --ambient-caps "$named" "/proc/self/fd/$tool")

	attempt "${capable[@]}" doctor
	exits 0
	attempt "${capable[@]}" --format json --func libc:getuid id -ru
	exits 0
	matches "$stderr" '"name":"(__)?getuid".*"returned":1,'
	sleep 100 3>&- &
	started+=($!)
	attempt "${capable[@]}" --format json --func libc:getuid -d 10ms -p $!
	exits 0
	matches "$output" '"name":"(__)?getuid"'
}

@test "the static command works where there is no other file" {
	needs_root
	mkdir -p empty/{proc,sys,dev}
	cp "$BUILD/pmbpf-static" empty/pmbpf
	cp "$TARGETS/obey-static" empty/obey
	# shellcheck disable=SC2016 # for the inner shell
	does_main_job unshare --mount sh -c 'for folder in proc sys dev; do
		mount --rbind /$folder empty/$folder; done; exec chroot empty /pmbpf "$@"' -
}

@test "the static command serves metrics" {
	start_target "$TARGETS/obey"
	PMBPF=$BUILD/pmbpf-static attach --listen :0 --func tick
	ask "call 5"
	matches "$(curl -s --noproxy '*' "$(grep -o 'http://[^ ]*/metrics' errors)")" \
		'^pmbpf_calls_total.*"tick".* 5$'
	detach
}
