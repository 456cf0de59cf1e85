// The table's columns, and the marks that say how far a figure can be trusted.

/**
 * @typedef {object} Scale What the figures on the page are of.
 * @property {string} metric
 * @property {boolean} isSampled
 * @property {boolean} isCharged
 * @property {number} whole
 *
 * @typedef {{value: number | null, mark?: string}} Figure
 */

const DEEPEST_INDENT = 24;
/** @type {Record<string, string>} */
const MARK_MEANINGS = {
	"~": "within the noise of the probes' calibration",
	"≈": "an estimate",
	"≥": "no call returned, so only the callees count",
};

/** @param {Counter | null | undefined} counter @param {Statistic} statistic @returns {Figure} */
function statisticFigure(counter, statistic) {
	const value = counter?.[statistic] ?? null;
	const addsCallsUp = statistic === "total" || statistic === "self";
	const isNoise = value !== null && counter?.in_noise && statistic !== "stddev" &&
		(addsCallsUp || value <= (counter.noise ?? 0));

	return { value, mark: isNoise ? "~" : "" };
}

/**
 * A tree holds zero for a function of which no call returned, but that is no measurement.
 * @param {Fn} fn @param {number} value @param {Scale} scale
 * @returns {Figure}
 */
function treeFigure(fn, value, { metric, isSampled, isCharged }) {
	const counter = fn.measured?.counters[metric];

	if (isSampled)
		return { value, mark: metric === "samples" ? "" : "≈" };
	if (counter?.total === null)
		return value ? { value, mark: "≥" } : { value: null };
	return { value, mark: counter?.in_noise && !isCharged ? "~" : "" };
}

/** @param {Figure} figure @param {string} metric */
function showFigure({ value, mark = "" }, metric) {
	return mark + showValue(value, metric);
}

/** @param {Figure} figure @param {string} metric */
function figureHint({ value, mark }, metric) {
	if (value === null)
		return "not measured";
	return `${GROUPED.format(value)} ${metric}${mark ? `: ${MARK_MEANINGS[mark]}` : ""}`;
}

/** @param {Measured?} measured */
function tagsOf(measured) {
	const tags = FATES.filter(([fate]) => measured?.[fate]).map(([fate, name, meaning]) =>
		[`${showValue(measured?.[fate], "calls")} ${name}`, meaning]);

	if (measured?.region)
		tags.unshift(["region", "marked in the source"]);
	if (measured?.estimate) {
		tags.unshift([`seen ${showShare(measured.observed, 1)}`,
			"its probes were in for this share of the time; its figures are of that time"]);
	}
	return tags.map(([text, meaning]) =>
		element("span", { class: "tag", title: `${text}: ${meaning}` }, [text]));
}

/** @param {Row} row */
function nameCell({ fn, level, isOpen }) {
	const indent = Math.min((level ?? 1) - 1, DEEPEST_INDENT);
	const arrow = isOpen === undefined ? "" : isOpen ? "▾" : "▸";

	return element("div", { role: "gridcell", class: "text", style: `--indent:${indent}` }, [
		level ? element("span", { class: "arrow", "aria-hidden": true }, [arrow]) : null,
		level && level > indent + 1 ? element("span", { class: "quiet" }, [`${level}`]) : null,
		element("span", { class: "name", title: fn.name }, [fn.name]),
		...level ? [] : tagsOf(fn.measured),
	]);
}

/**
 * Puts the function before the columns of figures, and its module after them.
 * @param {Column[]} figures @param {boolean} isTree
 * @returns {Column[]}
 */
function withNames(figures, isTree) {
	return [{
		title: "Function",
		hint: "Sort by name",
		width: `minmax(min(${isTree ? 34 : 18}em, 48vw), 1fr)`,
		isText: true,
		key: (item) => item.fn.name,
		cell: nameCell,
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
 * @param {string} title @param {string} hint @param {string} metric
 * @param {(item: any) => Figure} figureOf
 * @param {number} [whole] with it, a cell also shows its share
 * @returns {Column}
 */
function figureColumn(title, hint, metric, figureOf, whole) {
	/** @param {Row} row */
	const cell = ({ item }) => {
		const figure = figureOf(item);
		const share = whole && figure.value !== null ? element("span", {
			class: "share", style: `--share:${Math.min(figure.value / whole, 1)}`,
		}, [showShare(figure.value, whole)]) : null;

		return element("div", {
			role: "gridcell",
			class: figure.value === null || figure.mark === "~" ? "quiet" : null,
			title: figureHint(figure, metric),
		}, [showFigure(figure, metric), share]);
	};

	return { title, hint, width: whole ? "11em" : "6em", key: (item) => figureOf(item).value, cell };
}

const TOTAL_HINT = "With callees; a recursion counts once";
const SELF_HINT = "Without the callees that are shown";

/** @param {Scale} scale @param {boolean} isTree @returns {Column[]} for items that are a Cost */
function costColumns(scale, isTree) {
	const { metric, whole } = scale;
	const calls = figureColumn("Calls", "Entries", "calls", (cost) => ({ value: cost.calls }));

	return withNames([
		figureColumn("Total", TOTAL_HINT, metric,
			(cost) => treeFigure(cost.fn, cost.total, scale), whole),
		figureColumn("Self", SELF_HINT, metric,
			(cost) => treeFigure(cost.fn, cost.self, scale), whole),
		...scale.isSampled ? [] : [calls],
	], isTree);
}

/**
 * @param {Measured[]} functions @param {Scale} scale @param {Tree?} samples
 * @returns {Column[]} for items that have `fn` and `measured`
 */
function measuredColumns(functions, { metric, whole }, samples) {
	/** @type {(title: string, hint: string, statistic: Statistic, of?: number) => Column} */
	const column = (title, hint, statistic, of) => figureColumn(title, hint, metric,
		({ measured }) => statisticFigure(measured.counters[metric], statistic), of);
	const columns = [column("Total", TOTAL_HINT, "total", whole), column("Self", SELF_HINT, "self")];

	if (samples) {
		const sums = sumCalls(samples, (call) => call.fn);

		columns.push(figureColumn("Samples", "Stacks that it is on", "samples", ({ fn }) => ({
			value: fn.measured.region ? null : sums.get(fn)?.total ?? 0,
		}), samples[0].total));
	}
	columns.push(figureColumn("Calls", "Entries that were counted", "calls",
		({ measured }) => ({ value: measured.calls })));
	if (functions.some(({ estimate }) => estimate)) {
		columns.push(figureColumn("All calls", "With those made while its probes rested", "calls",
			({ measured: { estimate, calls } }) => ({
				value: estimate ? estimate.calls : calls, mark: estimate?.calls ? "≈" : "",
			})));
	}
	columns.push(
		column("Per call", "The mean of one returned call", "mean"),
		column("p50", "Half of the calls took at most this", "p50"),
		column("p99", "99% of the calls took at most this", "p99"),
		column("Max", "The greatest call", "max"));
	return withNames(columns, false);
}
