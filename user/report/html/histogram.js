// The distribution of one counter over a function's calls.

const MOST_BARS = 56;
/** As in include/bucket.h: a bucket for each value below 64, then 32 for each power of two. */
const SUB_BUCKETS = 32;

/** @param {number} value */
function bucketOf(value) {
	if (value < 2 * SUB_BUCKETS)
		return value;
	const shift = Math.floor(Math.log2(value / SUB_BUCKETS));

	return shift * SUB_BUCKETS + Math.floor(value / 2 ** shift);
}

/** @param {number} index */
function bucketLow(index) {
	if (index < 2 * SUB_BUCKETS)
		return index;
	return (SUB_BUCKETS + index % SUB_BUCKETS) * 2 ** (Math.floor(index / SUB_BUCKETS) - 1);
}

/**
 * Each bar has the same number of whole buckets, so none is tall merely for being wide.
 * @param {[number, number, number][]} buckets
 */
function barsOf(buckets) {
	const first = bucketOf(buckets[0][0]);
	const span = bucketOf(buckets[buckets.length - 1][0]) - first + 1;
	const step = Math.ceil(span / MOST_BARS);
	const bars = Array.from({ length: Math.ceil(span / step) }, (_, i) => ({
		low: bucketLow(first + i * step),
		high: bucketLow(first + (i + 1) * step) - 1,
		calls: 0,
	}));

	for (const [low, , calls] of buckets)
		bars[Math.floor((bucketOf(low) - first) / step)].calls += calls;
	return bars;
}

/** @param {Counter | null | undefined} counter @param {string} metric */
function drawHistogram(counter, metric) {
	if (!counter?.histogram?.length)
		return [quiet(counter?.total === null ? "No call returned." : "The profile has no histogram.")];
	const bars = barsOf(counter.histogram);
	const tallest = Math.max(...bars.map((bar) => bar.calls));
	const all = bars.reduce((sum, bar) => sum + bar.calls, 0);
	// The outer bars reach no further than the calls did.
	const endsOf = (/** @type {typeof bars[0]} */ { low, high }) => [counter.min ?? low, counter.max ?? high]
		.map((value) => showValue(Math.min(Math.max(value, low), high), metric));
	const range = (/** @type {typeof bars[0]} */ bar) => [...new Set(endsOf(bar))].join(" – ");
	const drawn = bars.map((bar) => element("div", {
		title: `${range(bar)}: ${counted(bar.calls, "call")}`,
		style: `--share:${bar.calls / tallest}`,
		class: bar.calls ? "filled" : null,
	}, /** @type {const} */ (["p50", "p99"])
		.filter((name) => bar.low <= (counter[name] ?? -1) && (counter[name] ?? -1) <= bar.high)
		.map((name) => element("span", { class: name }, [name]))));
	const tickCount = Math.min(bars.length, 4);
	const ticks = Array.from({ length: tickCount }, (_, i) => {
		const index = Math.round(i * (bars.length - 1) / Math.max(tickCount - 1, 1));
		const at = (index + 0.5) / bars.length;
		const label = bars.length === 1 ? range(bars[0]) : endsOf(bars[index])[Number(index === bars.length - 1)];

		return element("span", { style: `--at:${at}` }, [label]);
	});
	const rows = bars.filter((bar) => bar.calls).map((bar) =>
		[range(bar), GROUPED.format(bar.calls), showShare(bar.calls, all)]);

	return [
		element("div", {
			class: "histogram", role: "img", "aria-label": "A histogram; its figures follow",
		}, drawn),
		element("div", { class: "axis", "aria-hidden": true }, ticks),
		element("details", {}, [
			element("summary", {}, ["The bars as a table"]),
			smallTable([visible(metric), titleOf("calls"), "Share"], rows),
		]),
	];
}
