// The table's columns, and the marks that say how far a figure can be trusted.

/**
 * @typedef {object} Scale What the figures on the page are of.
 * @property {string} metric
 * @property {boolean} isSampled
 * @property {boolean} isCharged
 * @property {number} whole
 *
 * @typedef {{value: number | null, mark?: Term?}} Figure
 */

const DEEPEST_INDENT = 24;
/** The indent takes at most a sixth of a narrow window. */
const WINDOW_PER_INDENT = 60;
const NAME_EM = { flat: 18, keys: 22, tree: 34 };
const MISSED_CALL = "most of its time went to a call that began before its probes";
/** @type {Term} */
const SELF = { name: "self", meaning: "in the function itself, without any of its callees" };
/** @type {Term} */
const EXCLUSIVE = { name: "excl", meaning: "exclusive: without the measured functions that it calls" };

/**
 * Samples tell every callee apart, and exact calls only the measured ones.
 * @param {Scale} scale
 */
function ownCost({ isSampled }) {
	return isSampled ? SELF : EXCLUSIVE;
}

/** @param {keyof Words["columns"]} column */
function termOf(column) {
	return column === "self" ? EXCLUSIVE : COLUMNS[column];
}

/** @param {keyof Words["columns"]} column */
function titleOf(column) {
	return capitalised(termOf(column).name);
}

/** @param {Tally | null} tally */
function missesCalls(tally) {
	return Boolean(tally?.missing_probes || tally?.missed_long_call);
}

/** @param {Tally} tally @param {string} event @param {Statistic} statistic @returns {Figure} */
function statisticFigure(tally, event, statistic) {
	const counter = tally.counters[event];
	const value = counter?.[statistic] ?? null;
	const addsCallsUp = statistic === "total" || statistic === "self";
	const isNoise = value !== null && counter?.in_noise && statistic !== "stddev" &&
		(addsCallsUp || value <= (counter.noise ?? 0));

	if (value !== null && addsCallsUp && missesCalls(tally))
		return { value, mark: MARKS.atLeast };
	return { value, mark: isNoise ? MARKS.noise : null };
}

/** @param {Ratio} ratio @returns {Term} */
function ratioTerm({ name, dividend, divisor, isShare }) {
	return { name: isShare ? `${name} %` : name, meaning: visible(`${dividend} divided by ${divisor}`) };
}

/** @param {Tally} tally @param {Ratio} ratio @returns {Figure} */
function ratioFigure({ counters }, { dividend, divisor, isShare }) {
	const [above, below] = [counters[dividend], counters[divisor]];

	if (typeof above?.mean !== "number" || !below?.mean)
		return { value: null };
	return {
		value: (isShare ? 100 : 1) * above.mean / below.mean,
		mark: above.in_noise || below.in_noise ? MARKS.noise : null,
	};
}

/**
 * A tree holds zero for a function of which no call returned, but that is no measurement.
 * @param {Fn} fn @param {number} value @param {Scale} scale
 * @returns {Figure}
 */
function treeFigure(fn, value, { metric, isSampled, isCharged }) {
	const counter = fn.measured?.counters[metric];

	if (isSampled)
		return { value, mark: metric === "samples" ? null : MARKS.estimate };
	if (counter?.total === null)
		return value ? { value, mark: MARKS.atLeast } : { value: null };
	if (missesCalls(fn.measured))
		return { value, mark: MARKS.atLeast };
	return { value, mark: counter?.in_noise && !isCharged ? MARKS.noise : null };
}

/**
 * A figure such as "<0.1%" says already that it is not exact.
 * @param {Term | null | undefined} mark @param {string} text
 */
function withMark(mark, text) {
	return !mark || (mark === MARKS.estimate && text.startsWith("<")) ? text : mark.name + text;
}

/** @param {Figure} figure @param {string} metric */
function showFigure({ value, mark }, metric) {
	return withMark(mark, showValue(value, metric));
}

/** @param {Figure} figure @param {string} metric */
function figureHint({ value, mark }, metric) {
	if (value === null)
		return "not measured";
	return `${GROUPED.format(value)} ${metric}${mark ? `: ${mark.meaning}` : ""}`;
}

/** @param {Measured?} measured */
function tagsOf(measured) {
	const tags = outcomesOf(measured ? [measured] : []).map(({ calls, name, meaning }) =>
		[`${showCount(calls)} ${name}`, meaning]);

	if (measured?.region)
		tags.unshift(["region", "marked in the source"]);
	if (measured?.where)
		tags.unshift([`where ${visible(measured.where.join(" and "))}`,
			`${counted(measured.filtered ?? 0, "call")} filtered out`]);
	if (measured?.span)
		tags.unshift(["span", "from one point of a thread to another"]);
	if (measured?.missing_probes)
		tags.unshift(["lower bounds", "probes were missing from the target's memory"]);
	if (measured?.missed_long_call)
		tags.unshift(["misses a call", MISSED_CALL]);
	if (measured?.estimate)
		tags.unshift([`seen ${showShare(measured.observed, 1)}`, COLUMNS.observed.meaning]);
	return tags.map(([text, meaning]) =>
		element("span", { class: "tag", title: `${text}: ${meaning}` }, [text]));
}

/** @param {Row} row @param {boolean} isSampled then what became of exact calls does not bear on it */
function nameCell({ fn, level, isOpen, item }, isSampled) {
	const indent = Math.min((level ?? 1) - 1, DEEPEST_INDENT, Math.floor(innerWidth / WINDOW_PER_INDENT));
	const arrow = isOpen === undefined ? "" : isOpen ? "▾" : "▸";

	return element("div", { role: "gridcell", class: "text", style: `--indent:${indent}` }, [
		level ? element("span", { class: "arrow", "aria-hidden": true }, [arrow]) : null,
		level && level > indent + 1 ? element("span", { class: "quiet" }, [`${level}`]) : null,
		setName(element("span"), fn, ""),
		fn.isInlined && element("span", { class: "aside" }, [INLINED_MARK]),
		item.measured?.keyed_by &&
			element("span", { class: "aside" }, [`by ${visible(item.measured.keyed_by)}`]),
		...isSampled || (level && !item.measured) ? [] : tagsOf(fn.measured),
	]);
}

/**
 * Puts the function before the columns of figures, and its module after them.
 * @param {Column[]} figures @param {number} leastEm the room for a name @param {boolean} isSampled
 * @returns {Column[]}
 */
function withNames(figures, leastEm, isSampled = false) {
	return [{
		title: "Function",
		hint: "Sort by name",
		width: `minmax(min(${leastEm}em, var(--widest-name)), 1fr)`,
		isText: true,
		key: ({ fn }) => (fn.owner && /^-?\d+$/.test(fn.name) ? Number(fn.name) : fn.name),
		cell: (row) => nameCell(row, isSampled),
	}, ...figures, {
		title: "Module",
		hint: "Its executable or library",
		width: "minmax(7em, 12em)",
		isText: true,
		key: (item) => item.fn.moduleName,
		cell: ({ fn }) => element("div", { role: "gridcell", class: "text quiet" }, [
			element("span", { class: "swatch" }),
			element("span", { class: "module", title: fn.module }, [fn.moduleName]),
		]),
	}];
}

/**
 * @param {Term} term @param {string} metric
 * @param {(item: any) => Figure} figureOf
 * @param {number} [whole] with it, a cell also shows its share
 * @returns {Column}
 */
function figureColumn(term, metric, figureOf, whole) {
	const [title, hint] = [term.name, term.meaning].map(capitalised);
	/** @param {Row} row */
	const cell = ({ item }) => {
		const figure = figureOf(item);
		const share = whole && figure.value !== null ? element("span", {
			class: "share", style: `--share:${Math.min(figure.value / whole, 1)}`,
		}, [showShare(figure.value, whole)]) : null;

		return element("div", {
			role: "gridcell",
			class: figure.value === null || figure.mark === MARKS.noise ? "quiet" : null,
			title: figureHint(figure, metric),
		}, [showFigure(figure, metric), share]);
	};

	return { title, hint, width: whole ? "10.5em" : "6em", key: (item) => figureOf(item).value, cell };
}

/** @param {Scale} scale @param {boolean} isTree @returns {Column[]} for items that are a Cost */
function costColumns(scale, isTree) {
	const columns = /** @type {const} */ (["total", "self"]).map((part) => figureColumn(
		part === "self" ? ownCost(scale) : COLUMNS.total, scale.metric,
		(cost) => treeFigure(cost.fn, cost[part], scale), scale.whole));

	// The column that the rows are sorted by comes first.
	if (scale.isSampled && !isTree)
		columns.reverse();
	if (!scale.isSampled)
		columns.push(figureColumn(COLUMNS.calls, "calls", (cost) => ({ value: cost.calls })));
	return withNames(columns, isTree ? NAME_EM.tree : NAME_EM.flat, scale.isSampled);
}

/**
 * The tail of one call comes before the further totals, which are the first to be out of sight.
 * @param {Measured[]} functions @param {Scale} scale @param {Tree?} samples
 * @returns {Column[]} for items that have `fn` and `measured`
 */
function measuredColumns(functions, { metric, whole }, samples) {
	/** @type {(statistic: Statistic, of?: number) => Column} */
	const column = (statistic, of) => figureColumn(termOf(statistic), metric,
		({ measured }) => statisticFigure(measured, metric, statistic), of);
	const columns = [column("total", whole)];

	columns.push(figureColumn(COLUMNS.calls, "calls", ({ measured }) => ({ value: measured.calls })));
	if (functions.some(({ estimate }) => estimate)) {
		const term = { name: "all calls", meaning: "with those made while it was throttled" };

		columns.push(figureColumn(term, "calls", ({ measured: { estimate, calls }, fn }) => ({
			value: estimate ? estimate.calls : fn.owner?.measured.estimate ? null : calls,
			mark: estimate?.calls ? MARKS.estimate : null,
		})));
	}
	columns.push(column("mean"), column("p50"), column("p99"), column("max"));
	for (const ratio of EMBEDDED.words.ratios.filter((it) => [it.dividend, it.divisor].includes(metric)))
		columns.push(figureColumn(ratioTerm(ratio), ratio.name, ({ measured }) => ratioFigure(measured, ratio)));
	if (samples) {
		const sums = sumCalls(samples, (call) => call.fn);

		columns.push(figureColumn({ name: "samples", meaning: "stacks that it is on" }, "samples",
			({ fn }) => ({ value: fn.measured.region || fn.measured.span || fn.owner ? null :
				sums.get(fn)?.total ?? 0 }),
			samples[0].total));
	}
	columns.push(column("self"));
	return withNames(columns, functions.some(({ keys }) => keys) ? NAME_EM.keys : NAME_EM.flat);
}
