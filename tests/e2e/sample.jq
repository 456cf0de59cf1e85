# The vocabulary of assertions on sampled stacks.

# Each stack that had samples: its functions as ";outer;inner;", its last frame, and its thread.
def stacks:
	.sampling.tree as $tree
	| reduce $tree.paths[] as [$parent, $frame, $task, $samples, $weight] ([];
		. + [{
			text: ((if $parent then .[$parent].text else ";" end) + $tree.frames[$frame].name + ";"),
			last: $tree.frames[$frame], task: $tree.tasks[$task], $samples, $weight
		}])
	| map(select(.samples > 0));

def samples(condition): [stacks[] | select(condition) | .samples] | add // 0;
def samples: samples(true);
def on($pattern): .text | test($pattern);
def in_kernel: .last.module == "[kernel]";

# In percent of all samples, or of those that meet the first condition.
def share(condition): 100 * samples(condition) / samples;
def share(among; condition): 100 * samples(among and condition) / samples(among);

# Nearly all of the many samples in the function came by the path.
def reached($function; $path):
	samples(on(";\($function);")) >= 20 and share(on(";\($function);"); on($path)) >= 97;

def stacks_in_brief:
	(.sampling | del(.tree)), .warnings,
	(stacks | sort_by(-.samples)[:12][] | "\(.samples) \(.task.tid) \(.text[:400])");
