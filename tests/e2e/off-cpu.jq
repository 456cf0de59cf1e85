# The vocabulary of assertions on waits. A stack reads as in sample.jq, and ends with its reason.

def timed_stacks:
	.sampling.tree as $tree
	| reduce $tree.paths[] as [$parent, $frame, $task, $samples, $cpu_ns, $ns] ([];
		. + [{
			text: ((if $parent then .[$parent].text else ";" end) + $tree.frames[$frame].name + ";"),
			last: $tree.frames[$frame], task: $tree.tasks[$task], $samples, $cpu_ns, $ns
		}]);

def waits: timed_stacks[] | select(.ns > 0);
def waited($pattern): [waits | select(.text | test($pattern)) | .ns] | add // 0;

# Nearly all the time that the function was blocked has that reason.
def blocks_on($function; $reason):
	(waited(";\($function);") - waited(";\($function);.*\\[run queue\\];$")) as $blocked_ns
	| $blocked_ns > 0 and waited(";\($function);.*\\[\($reason)\\];$") >= 0.9 * $blocked_ns;

# The time for which the figures have been counted.
def counted_ns: .elapsed_ns - .counted_from_ns - .stopped_ns;

# Each thread's time on and off the CPU.
def thread_times: [timed_stacks | group_by(.task.tid)[] | map(.cpu_ns + .ns) | add];

# Each function's share of the waits in them all is within 5 points of that in $own, by its name.
def shares_agree($own):
	. as $profile
	| ($own | with_entries(.key as $name | .value = ($profile | waited(";\($name);")))) as $seen
	| all($own | keys[]; $seen[.] / ($seen | add) - $own[.] / ($own | add) | fabs <= 0.05);

def waits_in_brief:
	.elapsed_ns, .warnings, ([waits] | sort_by(-.ns)[:20][] | "\(.ns) \(.task.tid) \(.text[:400])");
