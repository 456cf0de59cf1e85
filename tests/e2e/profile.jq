# The vocabulary of assertions on a profile.

# The one row of this name. Two, or none, is an error.
def fn($name):
	[.functions[] | select(.name == $name)]
	| if length == 1 then .[0] else error("\(length) rows are named \($name)") end;

def called: [.functions[] | select(.calls > 0)];
def all_calls: [.functions[].calls] | add // 0;
def adds_up: .calls == .returned + .unwound + .open + .lost;
def all_returned($calls): .calls == $calls and .returned == $calls and adds_up;

def between($low; $high): type == "number" and . >= $low and . <= $high;
def near($expected; $percent):
	between($expected * (1 - $percent / 100); $expected * (1 + $percent / 100));

def wall: .counters["wall-ns"];
def faults: .counters["page-faults"];
def instructions: .counters.instructions;
def exactly($count): .min == $count and .max == $count;
def unmeasured($event):
	(.events[$event] | .measured == false and (.reason | length > 0))
	and all(.functions[]; .counters[$event] == null);

# The profile in a few lines, for a failure's report.
def brief:
	(.events | with_entries(select(.value.measured | not))),
	((if called == [] then .functions else called end)[:8][]
		| del(.module, .file, .line, .threads)
		| .counters |= map_values(if . then {total, self, min, p50, max} else . end)),
	.warnings[:8];
