// The head of the page: what ran, and what the reader must know to trust the figures.

/** @typedef {{brief: string, full: string, isWarning?: boolean}} Note */

/** @param {Profile} profile */
function sampleCount({ sampling }) {
	return sampling?.tree?.paths.reduce((sum, path) => sum + path[PATH.values], 0) ?? 0;
}

/** @param {Profile} profile */
function titleOf({ target }) {
	const pids = target.pids ?? (target.pid ? [target.pid] : []);

	return visible(target.cgroup || target.command.join(" ") ||
		(pids.length ? `pid ${pids.join(", ")}` : "all processes"));
}

/** @param {Profile} profile @returns {[string, string | false][]} */
function factsOf(profile) {
	const { functions, overhead, sampling, target } = profile;
	const calls = functions.reduce((sum, measured) => sum + measured.calls, 0);
	const slowdown = overhead.slowdown === null ? "unknown" : `≈${showShare(overhead.slowdown, 1)}`;
	const budget = overhead.budget === null ? "" : ` (budget ${showShare(overhead.budget, 1)})`;

	return [
		["elapsed", showDuration(profile.elapsed_ns)],
		["runs", profile.runs !== undefined && showCount(profile.runs)],
		["calls", functions.length > 0 && showCount(calls)],
		["samples", sampling !== undefined && showCount(sampleCount(profile))],
		["slowdown", functions.length > 0 && slowdown + budget],
		["exit status", target.exit_status !== null && String(target.exit_status)],
	];
}

/** @param {Profile} profile @returns {Note[]} */
function unmeasuredNotes({ events }) {
	/** @type {Map<string, string[]>} */
	const byReason = new Map();

	for (const [name, { measured, reason = "" }] of Object.entries(events)) {
		if (!measured)
			byReason.set(reason, [...byReason.get(reason) ?? [], name]);
	}
	return [...byReason].map(([reason, names]) => ({
		brief: visible(`no ${names.join(", ")}`),
		full: visible(`No ${names.join(", ")}: ${reason}.`),
	}));
}

/** @param {Profile} profile @returns {Note[]} */
function samplingNotes(profile) {
	if (!profile.sampling)
		return [];
	const { event, frequency_hz: frequency, lost, cut } = profile.sampling;
	const samples = sampleCount(profile);
	const notes = [{
		brief: `sampled at ${frequency} Hz`,
		full: `Stacks were sampled on ${visible(event)} at ${frequency} Hz: ` +
			`${counted(samples, "sample")}. What rests on samples is an estimate.`,
	}];

	if (lost) {
		notes.push({
			brief: counted(lost, "lost sample"),
			full: `${counted(lost, "sample")} lost for lack of room, and in no figure.`,
		});
	}
	if (cut) {
		notes.push({
			brief: counted(cut, "cut stack"),
			full: `${counted(cut, "stack")} could not be followed to the outermost caller.`,
		});
	}
	return notes;
}

/** @param {{name: string, reason: string}[]} skipped */
function namesByReason(skipped) {
	/** @type {Map<string, string[]>} */
	const groups = new Map();

	for (const { name, reason } of skipped) {
		const names = groups.get(reason) ?? [];

		names.push(name);
		groups.set(reason, names);
	}
	return groups;
}

/** @param {Profile} profile @returns {Note[]} */
function callNotes({ functions, skipped = [] }) {
	const explained = new Set(skipped.map(({ name }) => name));
	const uncalled = functions.filter(({ name, calls, estimate }) =>
		!calls && !estimate && !explained.has(name)).length;
	const rested = functions.filter((measured) => measured.estimate).length;
	const notes = FATES.flatMap(([fate, name, meaning]) => {
		const calls = functions.reduce((sum, measured) => sum + (measured[fate] ?? 0), 0);
		const brief = `${counted(calls, "call")} ${name}`;

		return calls ? [{ brief, full: `${brief} (${meaning}).` }] : [];
	});

	if (rested) {
		notes.push({
			brief: `${counted(rested, "function")} seen in part`,
			full: `The probes of ${counted(rested, "function")} rested for part of the time, to ` +
				"keep the slowdown within its budget. Their figures, and their part of the " +
				"call tree, are of the observed time alone.",
		});
	}
	if (uncalled) {
		notes.push({
			brief: `${uncalled} not called`,
			full: `${counted(uncalled, "function")} probed but not called. A search lists them.`,
		});
	}
	return notes.concat([...namesByReason(skipped)].map(([reason, names], i) => ({
		brief: i ? "" : `${counted(skipped.length, "hot function")} left out`,
		full: visible(`Left out ${names.join(", ")}: ${reason}.`),
	})));
}

/** @param {Profile} profile @returns {Note[]} */
function runNotes(profile) {
	const { kernel, architecture, cpu, cpus } = profile.machine;
	const machine = [cpu, cpus && counted(cpus, "CPU"), architecture, kernel && `Linux ${kernel}`];
	const from = showDuration(profile.counted_from_ns);
	const stopped = showDuration(profile.stopped_ns);
	/** @type {[unknown, string, string][]} */
	const candidates = [
		[!profile.final, "unfinished", "The run had not ended when this was written."],
		[profile.raw, "raw", "The figures are raw: they include the probes' own cost."],
		[profile.counted_from_ns, `counted from ${from}`, `Counting began ${from} into the run.`],
		[profile.stopped_ns, `stopped for ${stopped}`, `Counting was off for ${stopped}.`],
		[machine.some(Boolean), "", visible(`Measured on ${machine.filter(Boolean).join(", ")}.`)],
	];

	return candidates.filter(([applies]) => applies).map(([, brief, full]) => ({ brief, full }));
}

/** @param {Profile} profile */
function showSummary(profile) {
	const { warnings } = profile;
	const title = titleOf(profile);
	/** @type {Note[]} */
	const notes = [
		...warnings.map((warning, i) => ({
			brief: i ? "" : counted(warnings.length, "warning"),
			full: `Warning: ${visible(warning)}`,
			isWarning: true,
		})),
		...unmeasuredNotes(profile),
		...samplingNotes(profile),
		...callNotes(profile),
		...runNotes(profile),
	];
	const kind = (/** @type {Note} */ note) => ({ class: note.isWarning ? "warning" : null });

	document.title = `${title} · pmbpf`;
	fill(byId("command"), [title]).title = title;
	fill(byId("facts"), factsOf(profile).map(([name, value]) => (value === false ? null :
		element("div", {}, [element("dt", {}, [name]), element("dd", {}, [value])]))));
	fill(byId("notes-brief"), ["Notes", ...notes.filter((note) => note.brief).map((note) =>
		element("span", kind(note), [note.brief]))]);
	fill(byId("notes-full"), notes.map((note) => element("li", kind(note), [note.full])));
	byId("notes").hidden = !notes.length;
	byId("notes").toggleAttribute("open", warnings.length > 0);
}
