// Figures and names as text. A figure reads as it does in the terminal's table.

/**
 * @typedef {{name: string, meaning: string}} Term
 * @typedef {{name: string, dividend: string, divisor: string, isShare: boolean}} Ratio Of two counters, as IPC is.
 *
 * @typedef {object} Note One of the terminal's notes, which come in its order. See view/caveats.h.
 * @property {"no-calls" | "no-samples" | "warning" | "uncalled" | "filter" | "idle" | "calls" | "values" |
 *   "skipped" | "period" | "samples" | "unmeasured" | "slowdown"} kind
 * @property {string} label a few words that stand for it; empty where another note's do
 * @property {string} text
 *
 * @typedef {object} Words What words.c writes.
 * @property {string} target
 * @property {string} legend of the column `excl`
 * @property {Note[]} notes
 * @property {Record<number, {calls: string, range?: string}>} estimates by the function's index
 * @property {Inside[][]} insides of each function's slowest calls
 * @property {Ratio[]} ratios
 * @property {Record<"noise" | "estimate" | "atLeast", Term>} marks
 * @property {Record<Outcome, Term>} outcomes
 * @property {Record<Statistic | "calls" | "observed", Term>} columns
 * @property {{name: string, size_ns: number, limit_ns: number}[]} durations
 * @property {string} prefixes
 */

/** @type {{words: Words, settings: Settings, profile: Profile, samples: Samples}} */
const EMBEDDED = JSON.parse(byId("embedded").textContent ?? "");
const { notes: NOTES, marks: MARKS, columns: COLUMNS } = EMBEDDED.words;
const UNMEASURED = "–";
const LEAST_SHOWN_SHARE = 0.0005;
const UNSAFE = /[\0-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 3 });

/**
 * Characters that would hide or reorder text become escapes.
 * @param {string} text
 */
function visible(text) {
	return text.replace(UNSAFE, (character) => {
		const code = character.charCodeAt(0);
		const hex = code.toString(16);

		if ("\n\t\r".includes(character))
			return JSON.stringify(character).slice(1, -1);
		return code < 0x80 ? `\\x${hex.padStart(2, "0")}` : `\\u${hex.padStart(4, "0")}`;
	});
}

/**
 * A name such as p50 stays as it is.
 * @param {string} text
 */
function capitalised(text) {
	return text.replace(/^[a-z](?!\d)/, (letter) => letter.toUpperCase());
}

/** @param {string} path */
function fileName(path) {
	return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} metric */
function isTime(metric) {
	return metric.endsWith("-ns");
}

/** @param {number} value */
function threeDigits(value) {
	return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : value >= 0.9995 ? 2 : 3);
}

/** @param {number} value */
function showCount(value) {
	if (value < 999999.5) {
		if (Number.isInteger(value) || value >= 99.95)
			return GROUPED.format(Math.round(value));
		return value < 0.0005 ? "<0.001" : threeDigits(value);
	}
	let prefix = -1;

	for (; value >= 999.5 && prefix < 5; prefix++)
		value /= 1000;
	return threeDigits(value) + EMBEDDED.words.prefixes[prefix];
}

/** @param {number} ns */
function showDuration(ns) {
	const units = EMBEDDED.words.durations;
	const unit = units.find((it) => ns < it.limit_ns) ?? units[units.length - 1];

	if (!ns)
		return "0";
	return `${unit.size_ns > 1 ? threeDigits(ns / unit.size_ns) : Math.round(ns)} ${unit.name}`;
}

/** @param {number | null | undefined} value @param {string} metric */
function showValue(value, metric) {
	if (value === null || value === undefined)
		return UNMEASURED;
	const countsNs = isTime(metric) || /^(task|cpu)-clock/.test(metric);
	return countsNs ? showDuration(value) : showCount(value);
}

/** @param {number} part @param {number} whole */
function showShare(part, whole) {
	if (!whole)
		return UNMEASURED;
	return part && part / whole < LEAST_SHOWN_SHARE ? "<0.1%" : `${(100 * part / whole).toFixed(1)}%`;
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
	return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}
