// The state from which all of the report's page is drawn, and how its address spells that.

/**
 * @typedef {object} Choices
 * @property {Source} source
 * @property {string} metric
 * @property {number} task its index, or ALL_TASKS
 * @property {boolean} showsInlined
 * @property {Filter[]} filters
 * @property {string} view
 * @property {string} histogram the counter of the side panel
 * @property {string[]} expanded the long lists that are shown whole
 *
 * @typedef {Choices & ViewState} State
 * @typedef {(changes: Partial<State>, run?: string) => void} GoTo
 */

const VIEWS = ["flat", "top-down", "bottom-up"];
const LONG_LISTS = ["callers", "callees", "threads", "sampled-threads", "slowest", "waiters"];

/** @param {State} state @param {Fn} fn */
function canShow({ source, showsInlined }, fn) {
	const isInSource = (!source.isSampled && fn.measured !== null) || source.fns.includes(fn);

	return isInSource && (showsInlined || !fn.isInlined);
}

/**
 * What the command line asked for.
 * @param {Map<string, Source>} sources
 * @returns {State}
 */
function firstState(sources) {
	const { settings: { data, event, view, histogram, inlined }, profile } = EMBEDDED;
	const source = sources.get(data) ?? [...sources.values()][0];
	const events = measuredEvents(profile);
	const named = SAMPLES.annotations.find(({ isNamed }) => isNamed);
	const annotated = source.fns.filter((fn) => named && annotates(named, fn));
	const selected = annotated.find((fn) => !fn.isInlined) ?? annotated[0] ?? null;

	return {
		...FIRST_VIEW,
		source,
		metric: source.metrics.find((name) => name === event) ?? source.metrics[0] ?? "",
		task: ALL_TASKS,
		// A function of --annotate that is only inlined needs its frames.
		showsInlined: inlined || Boolean(selected?.isInlined),
		filters: [],
		view,
		histogram: [histogram, event, "wall-ns"].find((name) => name && events.includes(name)) ??
			events[0] ?? "",
		expanded: [],
		selected,
	};
}

/** @param {Source} source @param {State} first @returns {Partial<State>} */
function withSource(source, first) {
	const metric = source === first.source ? first.metric : source.metrics[0] ?? "";

	return { source, metric, task: ALL_TASKS };
}

/**
 * The side panel follows the counter, if it was measured for single calls.
 * @param {string} metric @param {State} state
 */
function withMetric(metric, { histogram }) {
	return { metric, histogram: measuredEvents(EMBEDDED.profile).includes(metric) ? metric : histogram };
}

/**
 * @param {Map<string, Source>} sources @param {State} first @param {References} references
 * @returns {Field<State>[]}
 */
function choiceFields(sources, first, references) {
	const threadsOf = remembered((/** @type {Source} */ source) =>
		distinct((source.paths?.tasks ?? []).map(({ tid }) => String(tid ?? "other"))));

	return [{
		name: "data",
		write: ({ source }) => source !== first.source && source.name,
		read: (text) => sources.has(text) && withSource(/** @type {Source} */ (sources.get(text)), first),
	}, {
		name: "counter",
		write: ({ source, metric }) => metric !== withSource(source, first).metric && metric,
		read: (metric, { source }) => source.metrics.includes(metric) && { metric },
	}, {
		name: "thread",
		write: ({ source, task }) => task !== ALL_TASKS && threadsOf(source)[task],
		read: (text, { source }) => threadsOf(source).includes(text) &&
			{ task: threadsOf(source).indexOf(text) },
	}, {
		name: "inlined",
		write: ({ showsInlined }) => showsInlined !== first.showsInlined && (showsInlined ? "on" : "off"),
		read: (text) => ["on", "off"].includes(text) && { showsInlined: text === "on" },
	}, {
		name: "filter",
		write: ({ filters }) => filters.map((filter) => `${actionOf(filter)}.${references.of(filter.fn)}`),
		read: (text, { filters }) => {
			const [action] = text.split(".", 1);
			const fn = references.find(text.slice(action.length + 1));

			return Object.hasOwn(ACTIONS, action) && fn && !fn.owner && !findFilter(filters, action, fn) &&
				{ filters: [...filters, { ...ACTIONS[action], fn }] };
		},
	}, {
		name: "view",
		write: ({ view }) => view !== first.view && view,
		read: (view) => VIEWS.includes(view) && { view },
	}, {
		name: "histogram",
		write: ({ histogram }) => histogram !== first.histogram && histogram,
		read: (histogram) => measuredEvents(EMBEDDED.profile).includes(histogram) && { histogram },
	}, {
		name: "all",
		write: ({ expanded }) => expanded,
		read: (list, { expanded }) => LONG_LISTS.includes(list) && { expanded: [...expanded, list] },
	}];
}
