// The head of the page: what ran, and what the reader must know to trust the figures.

/** @param {Profile} profile @returns {[string, string | false][]} */
function factsOf(profile) {
	const { functions, overhead: { slowdown, budget }, sampling, target } = profile;
	const calls = functions.reduce((sum, measured) => sum + measured.calls, 0);
	const samples = sampling?.tree?.paths.reduce((sum, path) => sum + path[PATH.values], 0) ?? 0;
	const cost = (slowdown === null ? "unknown" : MARKS.estimate.name + showShare(slowdown, 1)) +
		(budget === null ? "" : ` (budget ${showShare(budget, 1)})`);

	return [
		["elapsed", showDuration(profile.elapsed_ns)],
		["runs", profile.runs !== undefined && showCount(profile.runs)],
		["calls", functions.length > 0 && showCount(calls)],
		["samples", sampling !== undefined && showCount(samples)],
		["slowdown", functions.length > 0 && cost],
		["exit status", target.exit_status !== null && String(target.exit_status)],
	];
}

/** @typedef {[brief: string, full: unknown]} Note It applies if the full text is there. */

/** @param {Profile} profile @returns {Note[]} */
function samplingNotes({ sampling }) {
	const { frequency_hz: frequency = 0, lost = 0, cut: truncated = 0 } = sampling ?? {};

	return [
		[`sampled at ${frequency} Hz`,
			sampling && `${CAVEATS.sampling} Figures from samples are estimates.`],
		[counted(lost, "lost sample"),
			lost && `${counted(lost, "sample")} lost for lack of room, and in no figure.`],
		[counted(truncated, "truncated stack"), truncated &&
			`${counted(truncated, "stack")} could not be followed to the outermost caller.`],
	];
}

/** @param {Profile} profile @returns {Note[]} */
function callNotes({ functions, skipped = [] }) {
	const { uncalled } = CAVEATS;
	const throttled = functions.filter(({ estimate }) => estimate).length;
	/** @type {Map<string, string>} */
	const leftOut = new Map();

	for (const { name, reason } of skipped)
		leftOut.set(reason, leftOut.has(reason) ? `${leftOut.get(reason)}, ${name}` : name);
	return /** @type {Note[]} */ ([
		...outcomesOf(functions).map(({ calls, name, meaning }) =>
			[`${counted(calls, "call")} ${name}`, `${counted(calls, "call")} ${name} (${meaning}).`]),
		[`${counted(throttled, "function")} seen in part`, throttled &&
			`The probes of ${counted(throttled, "function")} were throttled, to keep the slowdown ` +
			"within its budget. Their figures, and their part of the call tree, are of the " +
			"observed time alone."],
		[`${uncalled} not called`,
			uncalled && `${counted(uncalled, "function")} probed but not called. A search lists them.`],
		...[...leftOut].map(([reason, names], i) => [
			i ? "" : `${counted(skipped.length, "hot function")} left out`,
			`Left out ${names}: ${reason}.`,
		]),
	]);
}

/** @param {Profile} profile */
function notesOf(profile) {
	const { warnings, machine: { kernel, architecture, cpu, cpus } } = profile;
	const machine = [cpu, cpus && counted(cpus, "CPU"), architecture, kernel && `Linux ${kernel}`]
		.filter(Boolean).join(", ");

	return /** @type {Note[]} */ ([
		...warnings.map((text, i) => [i ? "" : counted(warnings.length, "warning"), `Warning: ${text}`]),
		...CAVEATS.unmeasured.map(({ names, sentence }) => [`no ${names}`, sentence]),
		...samplingNotes(profile),
		...callNotes(profile),
		["unfinished", !profile.final && "The run had not ended when this was written."],
		["raw", CAVEATS.raw],
		[`counted from ${showDuration(profile.counted_from_ns)}`, CAVEATS.countedFrom],
		[`stopped for ${showDuration(profile.stopped_ns)}`, CAVEATS.stopped],
		["", machine && `Measured on ${machine}.`],
	]).filter(([, full]) => full);
}

/** @param {Profile} profile */
function showSummary(profile) {
	const { target, warnings } = profile;
	const pids = target.pids ?? (target.pid ? [target.pid] : []);
	const title = EMBEDDED.words.target || (pids.length ? `pid ${pids.join(", ")}` : "all processes");
	const notes = notesOf(profile);
	/** @type {(tag: string, text: unknown, index: number) => HTMLElement} */
	const note = (tag, text, index) =>
		element(tag, { class: index < warnings.length ? "warning" : null }, [visible(String(text))]);

	document.title = `${title} · pmbpf`;
	fill(byId("command"), [title]).title = title;
	fill(byId("facts"), factsOf(profile).map(([name, value]) => value && definition(name, value)));
	fill(byId("notes-brief"), ["Notes", ...notes.map(([brief], i) => brief && note("span", brief, i))]);
	fill(byId("notes-full"), notes.map(([, full], i) => note("li", full, i)));
	byId("notes").hidden = !notes.length;
	byId("notes").toggleAttribute("open", warnings.length > 0);
	for (const { name, meaning } of Object.values(MARKS))
		byId("marks").append(...definition(name, capitalised(meaning)).children);
}
