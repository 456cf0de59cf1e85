// The panel with all that is known of the selected function.

const MOST_RELATIVES = 6;
const MOST_THREADS = 20;
const NAME_IN_TITLE = 10;

/** @param {[string, string][]} pairs */
function tiles(pairs) {
	return element("dl", { class: "tiles" }, pairs.map(([name, value]) => definition(name, value)));
}

/** @param {Tally} tally @param {string} event @param {Statistic} statistic */
function showStatistic(tally, event, statistic) {
	return showFigure(statisticFigure(tally, event, statistic), event);
}

/** @param {Fn} fn */
function placeOf({ module, address, measured, owner }) {
	if (owner)
		return `${visible(owner.measured?.keyed_by ?? "a key")} of ${shortenFunction(owner, 80)}`;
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
	const ratios = EMBEDDED.words.ratios.map((ratio) =>
		[ratioTerm(ratio).name, "", "", showFigure(ratioFigure(measured, ratio), ratio.name)]);

	return part("Counters", [
		smallTable(["Counter", ...shown.map(titleOf)], [...rows, ...ratios]),
		...NOTES.filter(({ kind }) => kind === "unmeasured").map(({ text }) => quiet(text)),
	]);
}

/**
 * @param {string} title @param {string[]} titles @param {(Node | string)[][]} rows
 * @param {number} most at first @param {Expansion} expansion
 */
function tablePart(title, titles, rows, most, expansion) {
	return !rows.length ? null : part(title, longList(title.toLowerCase().replace(" ", "-"), rows, most,
		expansion, (shown) => smallTable(titles, shown)));
}

/** @param {Measured} measured @param {string} event @param {Expansion} expansion */
function measuredThreads({ threads = [] }, event, expansion) {
	const total = (/** @type {Tally} */ thread) => thread.counters[event]?.total ?? 0;

	return tablePart("Threads", ["Thread", titleOf("calls"), titleOf("total"), titleOf("mean")], [...threads]
		.sort((left, right) => total(right) - total(left))
		.map((thread) => [
			threadLabel(thread.tid, thread.name),
			showCount(thread.calls),
			showStatistic(thread, event, "total"),
			showStatistic(thread, event, "mean"),
		]), MOST_THREADS, expansion);
}

/**
 * Figures of single calls, and of each thread, are not recorded by call path.
 * @param {Shown} shown @param {boolean} isMeasured else they are of samples, which the command has filtered
 */
function unfilteredCaveat({ isChanged }, isMeasured) {
	const choices = [isMeasured && FIXED_FILTERS, isChanged && "the filters and the thread chosen here"]
		.filter(Boolean);
	const scope = isMeasured ? "all its calls" :
		FIXED_FILTERS ? `all that ${FIXED_FILTERS} left` : "all its samples";

	return choices.length > 0 && element("p", { class: "caveat" },
		[`The figures below are of ${scope}, regardless of ${choices.join(", and of ")}.`]);
}

/** Selecting the text works on any origin, as the clipboard's own interface does not. */
function copyName() {
	const { hidden } = byId("whole-name");

	getSelection()?.selectAllChildren(byId(hidden ? "name" : "whole-name"));
	document.execCommand("copy");
}

class Details {
	/** @param {Profile} profile @param {GoTo} go @param {() => void} showSamples */
	constructor(profile, go, showSamples) {
		this.showSamples = showSamples;
		this.profile = profile;
		this.go = go;
		this.root = byId("figures");
		/** @type {Fn?} */
		this.fn = null;
		/** @type {string[]} */
		this.expanded = [];
		byId("copy").addEventListener("click", copyName);
		new ResizeObserver(() => this.drawName()).observe(byId("name"));
	}

	/** The heading has one line, so that the buttons under it keep their place for every function. */
	drawName() {
		const { fn } = this;

		if (!fn)
			return;
		byId("name").title = fn.name;
		setName(byId("name"), fn);
		fitNames(byId("heading"));
		fill(byId("whole-name"), [fn.name]).hidden = byId("name").textContent === fn.name;
	}

	/** @param {boolean} isSampled */
	missedCallCaveat(isSampled) {
		return element("p", { class: "caveat" }, [
			`${capitalised(MISSED_CALL)}, which the figures below miss. The samples have that time. ` +
				"To measure it from the start, use --func.",
			!isSampled && this.profile.sampling?.tree &&
				button("Show the samples", this.showSamples, { id: "show-samples", class: "more" }),
		]);
	}

	/** @param {Fn} fn @param {Measured} measured @param {string} event @param {boolean} isSampled */
	measuredParts(fn, measured, event, isSampled) {
		const choice = /** @type {HTMLSelectElement} */ (element("select", {
			id: "histogram-counter", "aria-label": "Counter of one call", autocomplete: "off",
		}, measuredEvents(this.profile).map((name) =>
			new Option(visible(name), name, false, name === event))));
		// Whoever asked for the inside of slow calls opens the page to see that.
		const callsLead = (fn.owner?.measured ?? measured).slowest?.some((it) => it.stack || it.values);
		const slowest = slowestPart(this.profile, fn, event, this);

		choice.addEventListener("change", () => this.go({ histogram: choice.value }));
		return [
			(fn.owner?.measured ?? measured).missed_long_call && this.missedCallCaveat(isSampled),
			callsSentence(this.profile, measured),
			callsLead && slowest,
			element("div", { class: "heading" }, [element("h3", {}, ["One call"]), choice]),
			...distribution(measured, event),
			countersPart(this.profile, measured),
			!callsLead && slowest,
			measuredThreads(measured, event, this),
		];
	}

	/**
	 * Its callers and its callees. A last row has what belongs to none, so that each list adds up.
	 * @param {Fn} fn @param {Tree} tree @param {Scale} scale
	 */
	relatives(fn, tree, scale) {
		const sumOwn = (/** @type {(call: Call) => boolean} */ counts) =>
			sumCalls(tree, (call) => (call.fn === fn && counts(call) ? fn : null)).get(fn);
		const cost = sumOwn(() => true);

		if (!cost)
			return [];
		const titles = ["Function", titleOf("total"), `% of ${shortenFunction(fn, NAME_IN_TITLE, "")}`];
		/** @type {(name: HTMLElement, spender: Fn, value: number) => (Node | string)[]} */
		const row = (name, spender, value) => {
			const figure = treeFigure(spender, value, scale);

			return [name, showFigure(figure, scale.metric), showShare(value, figure.value === null ? 0 : cost.total)];
		};
		/**
		 * @param {string} title @param {Map<Fn, Cost>} sums @param {string?} rest @param {number} restValue
		 * @param {Fn} [spender] whose cost it is, if not each row's own
		 */
		const list = (title, sums, rest, restValue, spender) => {
			const costs = [...sums.values()].sort((left, right) => right.total - left.total);
			const overlaps = costs.reduce((sum, { total }) => sum + total, restValue) > cost.total * (1 + 1e-9);
			const draw = (/** @type {Cost[]} */ shown) => smallTable(titles, [
				...shown.map((it) => row(functionLink(it.fn, this.go), spender ?? it.fn, it.total)),
				...rest ? [row(element("span", { class: "quiet", title: rest }, [rest]), fn, restValue)] : [],
			]);

			return part(title, [
				...longList(title.toLowerCase(), costs, MOST_RELATIVES, this, draw),
				overlaps && quiet("It is recursive, so these rows overlap, and add up to more than 100%."),
			]);
		};
		const outermost = sumOwn((call) => call.depth === 1);
		const callers = sumCalls(tree, (call) => (call.fn === fn ? call.parent?.fn : null));
		const callees = sumCalls(tree, (call) => (call.parent?.fn === fn ? call.fn : null));
		const noCaller = scale.isSampled ? "no known caller" : "no measured caller";

		return [
			list("Callers", callers, outermost ? noCaller : null, outermost?.total ?? 0, fn),
			callees.size > 0 && list("Callees", callees, `itself (${ownCost(scale).name})`, cost.self),
		];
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
				[capitalised(SELF.name), show(cost.self)], ["Share", showShare(cost.self, scale.whole)],
			]) : null,
			threads: tablePart("Sampled threads", ["Thread", titleOf("total")], tasks.map(
				({ task, total }) => [taskLabel(task), show(total)]), MOST_THREADS, this),
		};
	}

	/**
	 * @param {Fn?} fn @param {Shown} shown
	 * @param {string} event of the histogram @param {string[]} expanded
	 */
	show(fn, shown, event, expanded) {
		const scrollTop = fn === this.fn ? this.root.scrollTop : 0;

		this.fn = fn;
		this.expanded = expanded;
		byId("details").hidden = !fn;
		if (!fn)
			return;
		const { tree, scale, isFiltered, isChanged, showsInlined } = shown;
		const sampled = scale.isSampled ? this.sampledParts(fn, shown) : null;
		const measured = fn.measured && this.measuredParts(fn, fn.measured, event, scale.isSampled);
		const relatives = tree ? this.relatives(fn, tree, scale) : [];
		const isGone = isFiltered && !fn.owner && tree?.every((call) => call.fn !== fn);
		const treeComesFirst = isFiltered || scale.isSampled;

		this.drawName();
		byId("place").textContent = placeOf(fn);
		this.root.setAttribute("style", fn.colour);
		refill(this.root, [
			isGone ? element("p", {}, ["It is on none of the paths that are left."]) : null,
			sampled?.sums,
			sampled && sourcePart(fn, scale.metric, showsInlined, isChanged),
			...treeComesFirst ? relatives : [],
			...sampled?.threads ? [unfilteredCaveat(shown, false), sampled.threads] : [],
			...measured ? [unfilteredCaveat(shown, true), ...measured] : [],
			...treeComesFirst ? [] : relatives,
		]);
		this.root.scrollTop = scrollTop;
		scrollToHottestLine();
	}
}
