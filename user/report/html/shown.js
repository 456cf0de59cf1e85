// What the choices on the page come to: a call tree, the table's rows, or the reason for neither.

/**
 * @typedef {object} Shown
 * @property {Source} source
 * @property {Tree?} tree
 * @property {Scale} scale
 * @property {Filter[]} filters the page's own
 * @property {boolean} isChanged by those, or by the choice of a thread
 * @property {boolean} isFiltered by the same, or by the command that wrote the page
 * @property {boolean} showsInlined
 * @property {number} idleNs the chosen thread's waiting that was set aside
 * @property {boolean} chargesWaits so that the tree no longer tells waiting from running
 */

/** The --charge, --hide and --focus that the page was written with. It lacks what they left out. */
const FIXED_FILTERS = visible(EMBEDDED.settings.filters ?? "");

/**
 * @param {Source} source @param {string} metric @param {Filter[]} filters @param {number} task
 * @param {boolean} showsInlined
 * @returns {Shown}
 */
function computeShown(source, metric, filters, task, showsInlined) {
	const tree = buildTree(source, metric, filters, task, showsInlined);
	const counters = tree ? [] : EMBEDDED.profile.functions.map((measured) => measured.counters[metric]);
	const sumOfExclusive = counters.reduce((sum, counter) => sum + (counter?.self ?? 0), 0);
	const whole = tree?.[0].total ??
		counters.reduce((most, counter) => Math.max(most, counter?.total ?? 0), sumOfExclusive);
	const charged = filters.filter(({ action }) => action === "charge");
	const isCharged = FIXED_FILTERS.includes("--charge") || charged.length > 0;
	const isChanged = filters.length > 0 || task !== ALL_TASKS;

	if (tree && FIXED_FILTERS)
		tree[0].fn = { ...WHOLE, name: "all that was kept" };
	return {
		source,
		tree,
		scale: { metric, whole, isCharged, isSampled: source.isSampled },
		filters,
		isChanged,
		isFiltered: isChanged || FIXED_FILTERS !== "" || EMBEDDED.settings.by !== null,
		showsInlined,
		idleNs: source.paths?.tasks[task]?.idleNs ?? 0,
		chargesWaits: FIXED_FILTERS.includes("--charge [") || charged.some(({ fn }) => fn.isWait),
	};
}

/**
 * Whether the exact calls' table of functions must be added up from their call paths.
 * @param {Shown} shown
 */
function listsPaths({ tree, scale, isFiltered }) {
	return tree !== null && (isFiltered || scale.metric === "calls");
}

/** @param {Shown} shown @param {string} view */
function explainFewerColumns(shown, view) {
	if (view !== "flat" || shown.scale.isSampled || !listsPaths(shown))
		return "";
	const keys = EMBEDDED.profile.functions.some((it) => it.keys) ? ", Max and the keys" : " and Max";

	return `Per call, p50, p99${keys} are left out: ` + (shown.scale.metric === "calls" ?
		"choose another counter for them." : "they are of all calls, and cannot follow a thread or a filter.");
}

/**
 * Null if the view needs call paths, and there are none.
 * @param {Fn[]} measured @param {Source | undefined} sampled
 * @param {Shown} shown @param {string} view @param {Matcher?} matches
 * @returns {Listing?}
 */
function computeListing(measured, sampled, shown, view, matches) {
	const { tree, scale } = shown;

	if (view === "flat" && !scale.isSampled && !listsPaths(shown)) {
		const samples = sampled ? buildTree(sampled, "samples", [], ALL_TASKS) : null;

		return measuredListing(measured, measuredColumns(EMBEDDED.profile.functions, scale, samples), matches);
	}
	if (!tree)
		return null;
	if (view === "top-down")
		return topDownListing(tree, scale, matches);
	if (view === "bottom-up")
		return bottomUpListing(tree, scale, matches);
	const costs = [...sumCalls(tree, (call) => call.fn).values()]
		.filter(({ fn, total }) => (!matches || matches(fn)) && (total || !scale.isSampled));

	return flatListing(costs, costColumns(scale, false), scale.isSampled ? SELF : COLUMNS.total);
}

/** @param {Source} source @param {string} metric */
function sumPaths({ paths }, metric) {
	const column = PATH.values + (paths?.metrics.indexOf(metric) ?? 0);

	return paths?.paths.reduce((sum, path) => sum + (path[column] ?? 0), 0) ?? 0;
}

/**
 * How much the page's own filters and its choice of a thread have left.
 * @param {Shown} shown
 */
function describeKept({ source, tree, scale: { metric, whole }, isChanged }) {
	const all = FIXED_FILTERS ? `the ${visible(metric)} that the page was written with` :
		`all ${visible(metric)}`;

	return tree && isChanged ? `${showShare(whole, sumPaths(source, metric))} of ${all} kept` : "";
}

/**
 * Why there is no flame graph; empty if there is one.
 * @param {Shown} shown
 * @returns {string[]}
 */
function explainNoGraph({ source, tree, scale: { metric, whole }, filters, idleNs }) {
	const { functions } = EMBEDDED.profile;

	if (tree && whole)
		return [];
	if (idleNs && !filters.length)
		return [`This thread's ${showDuration(idleNs)} of waiting is set aside as idle; --idle shows it.`];
	if (tree && sumPaths(source, metric)) {
		return [filters.length ? `No ${visible(metric)} is left after what was hidden or put in focus. ` +
			"Undo brings it back." : `This thread has no ${visible(metric)}.`];
	}
	if (source.paths?.paths.length && tree) {
		const returned = source.isSampled || functions.some((it) => it.returned);

		return [returned ? `There is nothing to draw, since ${visible(metric)} is 0 on every call path.` :
			"No call has returned, so there is nothing to draw but the counter “calls”."];
	}
	if (!source.isSampled && functions.some(({ calls }) => calls) && !(tree && FIXED_FILTERS))
		return ["This profile holds no call paths for this counter."];
	return [
		`There are no ${source.isSampled ? "samples" : "calls"} to show` +
			(FIXED_FILTERS ? ` after ${FIXED_FILTERS}.` : "."),
		...notesOnAbsence(source.isSampled),
	];
}
