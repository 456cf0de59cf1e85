// The head of the page: what ran, and what the reader must know to trust the figures.

/** The kinds without which the figures would mislead, or a function would seem to be missing. */
const OPENING_NOTES = ["warning", "uncalled", "filter", "idle", "values"];

/** @param {Profile} profile @returns {[string, string | false][]} */
function factsOf(profile) {
	const { functions, overhead: { slowdown, slowdown_at_least: least, budget }, sampling, target } = profile;
	const calls = functions.reduce((sum, measured) => sum + measured.calls, 0);
	const samples = sampling?.tree?.paths.reduce((sum, path) => sum + path[PATH.values], 0) ?? 0;
	const bound = least && least >= LEAST_SHOWN_SHARE ? `at least ${showShare(least, 1)}` : "unknown";
	const cost = (slowdown === null ? bound : withMark(MARKS.estimate, showShare(slowdown, 1))) +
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

/**
 * Why there are no calls or no samples.
 * @param {boolean} isSampled
 */
function notesOnAbsence(isSampled) {
	const kinds = [isSampled ? "no-samples" : "no-calls", "filter"];

	return NOTES.filter(({ kind }) => kinds.includes(kind)).map(({ text }) => visible(text));
}

/** @param {Profile} profile */
function showSummary(profile) {
	const { target, machine: { kernel, architecture, cpu, cpus } } = profile;
	const pids = target.pids ?? (target.pid ? [target.pid] : []);
	const title = EMBEDDED.words.target || (pids.length ? `pid ${pids.join(", ")}` : "all processes");
	const machine = [cpu, cpus && counted(cpus, "CPU"), architecture, kernel && `Linux ${kernel}`]
		.filter(Boolean).join(", ");
	/** @type {(tag: string, text: string, kind?: Note["kind"]) => HTMLElement?} */
	const note = (tag, text, kind) => (!text ? null :
		element(tag, { class: kind === "warning" ? kind : null }, [visible(text)]));

	document.title = `${title} · pmbpf`;
	fill(byId("command"), [title]).title = title;
	fill(byId("facts"), factsOf(profile).map(([name, value]) => value && definition(name, value)));
	fill(byId("notes-brief"), ["Notes", ...NOTES.map(({ label, kind }) => note("span", label, kind))]);
	fill(byId("notes-full"), [
		...NOTES.map(({ text, kind }) => note("li", text, kind)),
		note("li", machine && `Measured on ${machine}.`),
	]);
	byId("notes").hidden = !NOTES.length && !machine;
	byId("notes").toggleAttribute("open", NOTES.some(({ kind }) => OPENING_NOTES.includes(kind)));
	fill(byId("table-legend"), [capitalised(EMBEDDED.words.legend)]);
	for (const { name, meaning } of [...Object.values(MARKS), SELF, EXCLUSIVE])
		byId("marks").append(...definition(name, capitalised(meaning)).children);
}
