// The head of the page: what ran, and what the reader must know to trust the figures.

/** @param {Profile} profile @returns {[string, string | false][]} */
function factsOf(profile) {
	const { functions, overhead: { slowdown, slowdown_at_least: least, budget }, sampling, target } = profile;
	const calls = functions.reduce((sum, measured) => sum + measured.calls, 0);
	const samples = sampling?.tree?.paths.reduce((sum, path) => sum + path[PATH.values], 0) ?? 0;
	const bound = least ? `at least ${showShare(least, 1)}` : "unknown";
	const cost = (slowdown === null ? bound : MARKS.estimate.name + showShare(slowdown, 1)) +
		(budget === null ? "" : ` (budget ${showShare(budget, 1)})`);

	return [
		["elapsed", showDuration(profile.elapsed_ns)],
		["runs", profile.runs !== undefined && showCount(profile.runs)],
		["calls", functions.length > 0 && showCount(calls)],
		[FIXED_FILTERS ? "samples kept" : "samples", sampling !== undefined && showCount(samples)],
		["slowdown", functions.length > 0 && cost],
		["exit status", target.exit_status !== null && String(target.exit_status)],
	];
}

/** @typedef {[applies: unknown, brief: string, full?: string | null]} Note Either text may be empty. */

/** @param {Profile} profile @returns {Note[]} */
function samplingNotes({ sampling }) {
	const { frequency_hz: frequency = 0, lost = 0, cut: truncated = 0 } = sampling ?? {};

	return [
		[sampling, `sampled at ${frequency} Hz`,
			`${CAVEATS.sampling} Figures from samples are estimates.`],
		[SAMPLES.idle, "idle threads set aside", SAMPLES.idle],
		[lost, counted(lost, "lost sample")],
		[truncated, counted(truncated, "truncated stack")],
	];
}

/** @param {Profile} profile @returns {Note[]} */
function callNotes({ functions, skipped = [] }) {
	const { uncalled, uncalledCount } = CAVEATS;
	const throttled = functions.filter(({ estimate }) => estimate).length;
	const filtered = functions.reduce((sum, measured) => sum + (measured.filtered ?? 0), 0);
	/** @type {Map<string, string>} */
	const leftOut = new Map();

	for (const { name, reason } of skipped)
		leftOut.set(reason, leftOut.has(reason) ? `${leftOut.get(reason)}, ${name}` : name);
	return /** @type {Note[]} */ ([
		...outcomesOf(functions).map(({ calls, name, meaning }) => [
			calls, `${counted(calls, "call")} ${name}`, `${counted(calls, "call")} ${name} (${meaning}).`,
		]),
		...CAVEATS.values.map((text) => [true, "", text]),
		[filtered, `${counted(filtered, "call")} filtered out`],
		[throttled, `${counted(throttled, "function")} seen in part`, CAVEATS.throttled],
		[uncalledCount, `${uncalledCount} not called`, `${uncalled} A search lists such functions.`],
		...[...leftOut].map(([reason, names]) => [true, "", `Left out ${names}: ${reason}.`]),
		[skipped.length, `${counted(skipped.length, "hot function")} left out`],
	]);
}

/** @param {Profile} profile */
function notesOf(profile) {
	const { warnings, machine: { kernel, architecture, cpu, cpus } } = profile;
	const { raw, countedFrom, addedLater, stopped } = CAVEATS;
	const machine = [cpu, cpus && counted(cpus, "CPU"), architecture, kernel && `Linux ${kernel}`]
		.filter(Boolean).join(", ");

	return /** @type {Note[]} */ ([
		...warnings.map((text, i) =>
			[true, i ? "" : counted(warnings.length, "warning"), `Warning: ${text}`]),
		...CAVEATS.unmeasured.map(({ names, sentence }) => [true, `no ${names}`, sentence]),
		...samplingNotes(profile),
		...callNotes(profile),
		[!profile.final, "unfinished", "The run had not ended when this was written."],
		[raw, "raw", raw],
		[countedFrom, `counted from ${showDuration(profile.counted_from_ns)}`, countedFrom],
		[addedLater, "functions added later", addedLater],
		[stopped, `stopped for ${showDuration(profile.stopped_ns)}`, stopped],
		[machine, "", `Measured on ${machine}.`],
	]).filter(([applies]) => applies);
}

/** Why there are no calls or no samples. */
function notesOnAbsence() {
	return CAVEATS.uncalled ? [visible(CAVEATS.uncalled)] : [];
}

/** @param {Profile} profile */
function showSummary(profile) {
	const { target, warnings } = profile;
	const pids = target.pids ?? (target.pid ? [target.pid] : []);
	const title = EMBEDDED.words.target || (pids.length ? `pid ${pids.join(", ")}` : "all processes");
	const notes = notesOf(profile);
	/** @type {(tag: string, text: string | null | undefined, index: number) => HTMLElement?} */
	const note = (tag, text, index) => (!text ? null :
		element(tag, { class: index < warnings.length ? "warning" : null }, [visible(text)]));

	document.title = `${title} · pmbpf`;
	fill(byId("command"), [title]).title = title;
	fill(byId("facts"), factsOf(profile).map(([name, value]) => value && definition(name, value)));
	fill(byId("notes-brief"), ["Notes", ...notes.map(([, brief], i) => note("span", brief, i))]);
	fill(byId("notes-full"), notes.map(([, , full], i) => note("li", full, i)));
	byId("notes").hidden = !notes.length;
	byId("notes").toggleAttribute("open", warnings.length + CAVEATS.values.length > 0 || SAMPLES.idle !== null);
	fill(byId("table-legend"), [`${titleOf("self")} is ${EXCLUSIVE.meaning}.`]);
	for (const { name, meaning } of [...Object.values(MARKS), SELF, EXCLUSIVE])
		byId("marks").append(...definition(name, capitalised(meaning)).children);
}
