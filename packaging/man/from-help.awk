# Turns a command's --help into the start of its manual page, so that the two cannot differ.
# Needs the variables `page` and `version`.

function roff(text) {
	gsub(/-/, "\\-", text)
	gsub(/'/, "\\(aq", text)
	gsub(/`/, "\\(ga", text)
	return "\\&" text
}

NR == 1 {
	summary = $0
	sub(/^pmbpf /, "", summary)
	sub(/[.:].*/, "", summary)
	summary = tolower(substr(summary, 1, 1)) substr(summary, 2)
}
/^(Examples|Usage|Options):$/ { part = $0; next }
/^$/ { part = ""; description = description ".PP\n"; next }
part == "" { description = description roff($0) "\n" }
part == "Usage:" { usage = usage roff(substr($0, 3)) "\n.br\n" }
part == "Examples:" {
	command = $0
	comment = ""
	if (match(substr($0, 3), /  +/)) {
		command = substr($0, 1, RSTART + 1)
		comment = substr($0, RSTART + RLENGTH + 2)
	}
	sub(/^ +/, "", command)
	if (command != "")
		examples = examples ".TP\n.B " roff(command) "\n"
	if (comment != "")
		examples = examples roff(comment) "\n"
}
part == "Options:" {
	option = substr($0, 1, 26)
	gsub(/^ +| +$/, "", option)
	options = options ".TP\n.B " roff(option) "\n" roff(substr($0, 28)) "\n"
}

END {
	gsub(/(\.PP\n)+/, ".PP\n", description)
	sub(/\.PP\n$/, "", description)
	printf ".TH %s 1 \"\" \"pmbpf %s\"\n.ad l\n.SH NAME\n%s \\- %s\n", toupper(page), version, page, summary
	printf ".SH SYNOPSIS\n%s.SH DESCRIPTION\n%s.SH OPTIONS\n%s", usage, description, options
	if (examples != "")
		printf ".SH EXAMPLES\n%s", examples
}
