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
	sub(/[.:,].*/, "", summary)
	summary = tolower(substr(summary, 1, 1)) substr(summary, 2)
}
/^$/ { part = ""; description = description ".PP\n"; next }
/^(Examples|Usage):$/ { part = $0; next }
# Any other title is that of a group of options, or of the commands.
part == "" && /:$/ {
	part = "group"
	options = options ".SS " roff(substr($0, 1, length($0) - 1)) "\n"
	next
}
part == "" { description = description roff($0) "\n" }
part == "Usage:" { usage = usage roff(substr($0, 3)) "\n.br\n" }
part == "Examples:" && /^    / { examples = examples ".br\n.B " roff(substr($0, 5)) "\n" }
part == "Examples:" && !/^    / { examples = examples ".TP\n" roff(substr($0, 3)) "\n" }
part == "group" {
	option = substr($0, 1, 26)
	gsub(/^ +| +$/, "", option)
	if (option != "")
		options = options ".TP\n.B " roff(option) "\n"
	options = options roff(substr($0, 28)) "\n"
}

END {
	gsub(/(\.PP\n)+/, ".PP\n", description)
	sub(/\.PP\n$/, "", description)
	printf ".TH %s 1 \"\" \"pmbpf %s\"\n.ad l\n.SH NAME\n%s \\- %s\n", toupper(page), version, page, summary
	printf ".SH SYNOPSIS\n%s.SH DESCRIPTION\n%s.SH OPTIONS\n%s", usage, description, options
	if (examples != "")
		printf ".SH EXAMPLES\n%s", examples
}
