# Prints what is wrong with one run of a case, or nothing.
# Input: the lines of the profile, slurped. Arguments: $case (slurped), $status, $stdout and $engine.

def differs($what; $seen; $expected):
	select($expected != null and $seen != $expected)
	| "\($what) is \($seen | tojson), not \($expected | tojson)";

$case[0] as $case
| differs("the exit status"; $status; $case.status // 0),
  differs("the output"; $stdout; $case.stdout),
  if last.final != true then "there is no final profile"
  else
	last.machine.architecture as $machine
	| last.functions
	| (.[] | differs("the sum of \(.name)'s fates"; .returned + .unwound + .open + .lost; .calls)),
	  differs("calls"; map(.calls) | add // 0; $case.calls),
	  differs("returned"; map(.returned) | add // 0; $case.returned),
	  (select($case.keeps_uprobes | . != true and . != $machine)
	   | .[] | differs("the engine of \(.name)"; .engine; $engine)),
	  differs("open"; map(.open) | add // 0; 0),
	  differs("lost"; map(.lost) | add // 0; 0),
	  differs("the number of called rows"; map(select(.calls > 0)) | length; $case.rows)
  end
