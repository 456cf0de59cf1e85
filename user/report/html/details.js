// The panel with all that is known of the selected function.

const MOST_RELATIVES = 6;
const MOST_THREADS = 200;

/** @param {string} title @param {Children} content */
function part(title, content) {
	return element("section", {}, [element("h3", {}, [title]), ...content]);
}

/** @param {[string, string][]} pairs */
function tiles(pairs) {
	return element("dl", { class: "tiles" }, pairs.map(([name, value]) => definition(name, value)));
}

/** @param {Tally} tally @param {string} event @param {Statistic} statistic */
function showStatistic(tally, event, statistic) {
	return showFigure(statisticFigure(tally.counters[event], statistic), event);
}

/** @param {Fn} fn */
function placeOf({ module, address, measured, owner }) {
	if (owner)
		return `${visible(owner.measured?.keyed_by ?? "a key")} of ${owner.name}`;
	const line = measured?.line ? `:${measured.line}` : "";
	const source = measured?.file ? visible(measured.file) + line : "";

	return [module, address, source].filter(Boolean).join(" · ");
}

/** @param {Profile} profile @param {Measured} measured */
function callsSentence(profile, measured) {
	const estimate = EMBEDDED.words.estimates[profile.functions.indexOf(measured)];
	const outcomes = outcomesOf([measured]).map(({ calls, name, meaning }) =>
		`, ${GROUPED.format(calls)} ${name} (${meaning})`);
	let text = `${counted(measured.calls, "call")}${outcomes.join("")}.`;

	if (measured.where) {
		text += ` Only those where ${visible(measured.where.join(" and "))} count: ` +
			`${counted(measured.filtered ?? 0, "call")} filtered out.`;
	}
	if (measured.unwound_timed) {
		text += ` ${counted(measured.unwound_timed, "unwound call")} took ` +
			`${showDuration(measured.unwound_wall_ns ?? 0)} in all, which no other figure holds.`;
	}
	if (estimate) {
		const range = estimate.range ? ` (${estimate.range})` : "";

		text += ` Its figures are of ${showShare(measured.observed, 1)} of the time. ` +
			`Estimated calls in the whole time: ${estimate.calls}${range}.`;
	}
	return element("p", {}, [text]);
}

/** @param {Measured} measured @param {string} event */
function distribution(measured, event) {
	const shown = /** @type {const} */ (["mean", "stddev", "min", "max", "p50", "p90", "p99"]);
	const { name, meaning } = MARKS.noise;
	const isNoise = measured.counters[event]?.in_noise;

	return [
		tiles(shown.map((it) =>
			[it === "mean" ? "Mean" : titleOf(it), showStatistic(measured, event, it)])),
		isNoise && quiet(`${name} is ${meaning}.`),
		...drawHistogram(measured.counters[event], event),
	];
}

/** @param {Profile} profile @param {Measured} measured */
function countersPart(profile, measured) {
	const shown = /** @type {const} */ (["total", "self", "mean"]);
	const rows = measuredEvents(profile).map((name) =>
		[visible(name), ...shown.map((statistic) => showStatistic(measured, name, statistic))]);

	return part("Counters", [
		smallTable(["Counter", ...shown.map(titleOf)], rows),
		...CAVEATS.unmeasured.map(({ sentence }) => quiet(visible(sentence))),
	]);
}

/** @param {string} title @param {string[]} titles @param {string[][]} rows */
function threadsPart(title, titles, rows) {
	const more = rows.length - MOST_THREADS;

	return !rows.length ? null : part(title, [
		smallTable(["Thread", ...titles], rows.slice(0, MOST_THREADS)),
		more > 0 && quiet(`And ${counted(more, "smaller one")}.`),
	]);
}

/** @param {Measured} measured @param {string} event */
function measuredThreads({ threads = [] }, event) {
	const total = (/** @type {Tally} */ thread) => thread.counters[event]?.total ?? 0;

	return threadsPart("Threads", [titleOf("calls"), titleOf("total"), titleOf("mean")], [...threads]
		.sort((left, right) => total(right) - total(left))
		.map((thread) => [
			threadLabel(thread.tid, thread.name),
			showCount(thread.calls),
			showStatistic(thread, event, "total"),
			showStatistic(thread, event, "mean"),
		]));
}

class Details {
	/** @param {Profile} profile @param {(fn: Fn) => void} onSelect */
	constructor(profile, onSelect) {
		this.profile = profile;
		this.onSelect = onSelect;
		this.root = byId("figures");
		/** The counter of the histogram. */
		this.event = "wall-ns";
	}

	/** @param {string?} event is ignored unless it was measured */
	prefer(event) {
		if (event && measuredEvents(this.profile).includes(event))
			this.event = event;
	}

	/** @param {Fn} fn @param {Measured} measured */
	measuredParts(fn, measured) {
		const choice = /** @type {HTMLSelectElement} */ (element("select", {
			id: "histogram-counter", "aria-label": "Counter of one call",
		}, measuredEvents(this.profile).map((name) => new Option(visible(name), name))));
		const body = element("div");
		const lead = element("div");
		// Whoever asked for the inside of slow calls opens the page to see that.
		const callsLead = (fn.owner?.measured ?? measured).slowest?.some((it) => it.stack || it.values);
		const draw = () => {
			const slowest = slowestPart(this.profile, fn, this.event);

			fill(lead, [callsLead && slowest]);
			return fill(body, [
				...distribution(measured, this.event),
				countersPart(this.profile, measured),
				!callsLead && slowest,
				measuredThreads(measured, this.event),
			]);
		};

		choice.value = this.event;
		choice.addEventListener("change", () => {
			this.event = choice.value;
			draw();
		});
		return [
			callsSentence(this.profile, measured),
			lead,
			element("div", { class: "heading" }, [element("h3", {}, ["One call"]), choice]),
			draw(),
		];
	}

	/**
	 * @param {string} title @param {Map<Fn, Cost>} sums @param {Scale} scale
	 * @param {Fn} [spender] whose cost it is, if not each row's own
	 */
	relatives(title, sums, scale, spender) {
		const costs = [...sums.values()].sort((left, right) => right.total - left.total);
		const more = costs.length - MOST_RELATIVES;
		const rows = costs.slice(0, MOST_RELATIVES).map(({ fn, total }) => [
			button(fn.name, () => {
				this.onSelect(fn);
				this.root.focus();
			}, { class: "link", title: fn.name }),
			showFigure(treeFigure(spender ?? fn, total, scale), scale.metric),
			showShare(total, scale.whole),
		]);

		return !rows.length ? null : part(title, [
			smallTable(["Function", titleOf("total"), "Share"], rows),
			more > 0 && quiet(`And ${more} more.`),
		]);
	}

	/** @param {Fn} fn @param {Shown} shown */
	sampledParts(fn, { source, tree, scale }) {
		const cost = tree && sumCalls(tree, (call) => (call.fn === fn ? fn : null)).get(fn);
		const show = (/** @type {number} */ value) =>
			showFigure(treeFigure(fn, value, scale), scale.metric);
		const tasks = (source.paths?.tasks.length ?? 0) > 1 ? sumTasks(source, scale.metric, fn) : [];

		return {
			sums: cost ? tiles([
				[titleOf("total"), show(cost.total)], ["Share", showShare(cost.total, scale.whole)],
				[titleOf("self"), show(cost.self)], ["Share", showShare(cost.self, scale.whole)],
			]) : null,
			threads: threadsPart("Sampled threads", [titleOf("total")], tasks.map(
				({ task, total }) => [threadLabel(task.tid, task.thread), show(total)])),
		};
	}

	/** @param {Fn?} fn @param {Shown} shown */
	show(fn, shown) {
		byId("details").hidden = !fn;
		if (!fn)
			return;
		const { tree, scale, isFiltered, isChanged, showsInlined } = shown;
		const sampled = scale.isSampled ? this.sampledParts(fn, shown) : null;
		const wholeRun = [...fn.measured ? this.measuredParts(fn, fn.measured) : [], sampled?.threads];
		const relatives = !tree ? [] : [
			this.relatives("Callers", sumCalls(tree, (call) =>
				(call.fn === fn ? call.parent?.fn : null)), scale, fn),
			this.relatives("Callees", sumCalls(tree, (call) =>
				(call.parent?.fn === fn ? call.fn : null)), scale),
		];
		const caveat = isFiltered && wholeRun.some(Boolean) ? element("p", { class: "caveat" },
			["What follows is of the whole run, with nothing charged or hidden."]) : null;
		const isGone = isFiltered && !fn.owner && tree?.every((call) => call.fn !== fn);
		const treeComesFirst = isFiltered || scale.isSampled;

		byId("name").textContent = fn.name;
		byId("place").textContent = placeOf(fn);
		this.root.setAttribute("style", fn.colour);
		fill(this.root, [
			isGone ? element("p", {}, ["It is on none of the paths that are left."]) : null,
			sampled?.sums,
			sampled && sourcePart(fn, scale.metric, showsInlined, isChanged),
			...treeComesFirst ? relatives : [],
			caveat,
			...wholeRun,
			...treeComesFirst ? [] : relatives,
		]);
		scrollToHottestLine();
	}
}
