// The page's state, and the controls that change it.

/**
 * @typedef {object} Shown What the choices on the page come to.
 * @property {Source} source
 * @property {Tree?} tree
 * @property {Scale} scale
 * @property {boolean} isFiltered
 * @property {boolean} isChanged by the page's own filters, or its choice of a thread
 * @property {boolean} showsInlined
 * @property {boolean} chargesWaits so that the tree no longer tells waiting from running
 */

const VIEWS = ["flat", "top-down", "bottom-up"];
const NO_PATHS = "This profile holds no call paths for this counter.";

/** @param {string} id */
function control(id) {
	return /** @type {HTMLInputElement} */ (byId(id));
}

class Page {
	/** @param {{profile: Profile, settings: Settings}} embedded */
	constructor({ profile, settings }) {
		const select = (/** @type {Fn} */ fn) => this.select(fn);

		this.profile = profile;
		this.catalogue = new Catalogue(profile.functions,
			profile.sampling?.tree?.metrics.includes("off-cpu-ns"));
		this.sources = findSources(profile, this.catalogue, SAMPLES.frames);
		this.view = settings.view;
		/** @type {Fn?} */
		this.selected = null;
		this.grid = new Grid(byId("grid"), select);
		this.flame = new Flame(byId("flame"), select);
		this.details = new Details(profile, select);
		this.filters = new Filters(settings, () => this.update());

		fill(byId("data"), [...this.sources.keys()].map((name) =>
			new Option(name, name, false, name === settings.data)));
		byId("data-choice").hidden = this.sources.size < 2;
		this.offerChoices(settings.event);
		control("inlined").checked = settings.inlined;
		document.body.classList.toggle("annotated", SAMPLES.annotations.length > 0);
		this.selectAnnotated();
		this.details.prefer(settings.histogram ?? settings.event);
		this.shown = this.compute();
		showSummary(profile);
		this.listen();
		this.draw();
		this.flame.skipTrunk();
	}

	get source() {
		return /** @type {Source} */ (this.sources.get(control("data").value));
	}

	/** The function that --annotate names. One that is only inlined needs its frames. */
	selectAnnotated() {
		const named = SAMPLES.annotations.find(({ isNamed }) => isNamed);
		const fns = this.source.fns.filter((fn) => named && annotates(named, fn));

		this.selected = fns.find((fn) => !fn.isInlined) ?? fns[0] ?? null;
		control("inlined").checked ||= Boolean(this.selected?.isInlined);
	}

	/** @param {string?} wanted */
	offerChoices(wanted) {
		const { metrics, paths, isSampled } = this.source;
		const tasks = paths?.tasks ?? [];
		const unmeasured = isSampled ? [] : Object.keys(this.profile.events)
			.filter((name) => !metrics.includes(name));

		fill(byId("counter"), [
			...metrics.map((name) => new Option(visible(name), name, false, name === wanted)),
			...unmeasured.map((name) =>
				element("option", { disabled: "" }, [`${visible(name)} (not measured)`])),
		]);
		fill(byId("thread"), [
			new Option("all", String(ALL_TASKS)),
			...tasks.map((task, i) => new Option(threadLabel(task.tid, task.thread), String(i))),
		]);
		byId("thread-choice").hidden = tasks.length < 2;
		byId("inlined-choice").hidden = !this.source.fns.some((fn) => fn.isInlined);
	}

	/** @returns {Shown} */
	compute() {
		const { source, filters: { applied, fixed } } = this;
		const metric = control("counter").value;
		const task = Number(control("thread").value);
		const showsInlined = control("inlined").checked;
		const tree = buildTree(source, metric, applied, task, showsInlined);
		const whole = tree ? tree[0].total : this.profile.functions.reduce(
			(sum, measured) => sum + (measured.counters[metric]?.self ?? 0), 0);
		const isCharged = fixed.includes("--charge") ||
			applied.some((filter) => filter.action === "charge");

		return {
			source,
			tree,
			scale: { metric, whole, isCharged, isSampled: source.isSampled },
			isFiltered: applied.length > 0 || fixed !== "" || task !== ALL_TASKS,
			isChanged: applied.length > 0 || task !== ALL_TASKS,
			showsInlined,
			chargesWaits: /--charge \[/.test(fixed) ||
				applied.some(({ action, fn }) => action === "charge" && fn.isWait),
		};
	}

	update() {
		this.shown = this.compute();
		this.draw();
	}

	draw() {
		const { source, tree, scale } = this.shown;

		byId("flame-panel").hidden = !tree;
		byId("kept").textContent = "";
		if (tree)
			this.flame.show(tree, scale);
		if (tree && source.paths && this.filters.applied.length) {
			const column = PATH.values + source.paths.metrics.indexOf(scale.metric);
			const all = source.paths.paths.reduce((sum, path) => sum + path[column], 0);

			byId("kept").textContent =
				`${showShare(scale.whole, all)} of all ${visible(scale.metric)} kept`;
		}
		showStates(this.shown, (fn) => this.select(fn));
		this.search();
		this.select(this.selected ?? this.grid.rows[0]?.fn ?? null);
	}

	/** @param {((fn: Fn) => boolean) | null} matches @returns {Listing?} */
	listing(matches) {
		const { tree, scale, isFiltered } = this.shown;
		const isWanted = (/** @type {{fn: Fn}} */ { fn }) => !matches || matches(fn);

		if (this.view === "flat" && !scale.isSampled && !isFiltered && scale.metric !== "calls") {
			const { functions } = this.profile;
			const sampled = this.sources.get("sampled");
			const samples = sampled ? buildTree(sampled, "samples", [], ALL_TASKS) : null;

			return measuredListing(this.catalogue.measured, measuredColumns(functions, scale, samples),
				matches);
		}
		if (!tree)
			return null;
		if (this.view === "top-down")
			return topDownListing(tree, scale, matches);
		if (this.view === "bottom-up")
			return bottomUpListing(tree, scale, matches);
		const costs = [...sumCalls(tree, (call) => call.fn).values()]
			.filter((cost) => isWanted(cost) && (cost.total || !scale.isSampled));

		return flatListing(scale.isSampled ? "sampled" : "exact", costs, costColumns(scale, false),
			scale.isSampled ? "self" : "total");
	}

	search() {
		const { tree, scale } = this.shown;
		const matches = matcherFor(control("search").value);
		const found = tree && matches && searchTree(tree, matches);

		byId("matches").textContent = !found ? "" :
			`${showShare(found.total, scale.whole)} in matching functions and their callees`;
		this.flame.highlight(found);
		this.drawTable();
	}

	drawTable() {
		const matches = matcherFor(control("search").value);
		const listing = this.listing(matches);

		for (const view of VIEWS) {
			const isChosen = view === this.view;

			setAttributes(byId(view), {
				"aria-selected": isChosen, "aria-controls": "view", tabindex: isChosen ? 0 : -1,
			});
		}
		byId("view").setAttribute("aria-labelledby", this.view);
		byId("grid").setAttribute("aria-labelledby", this.view);
		byId("grid").hidden = !listing;
		if (listing)
			this.grid.show(listing);
		const count = listing ? this.grid.rows.filter(({ fn }) => !fn.owner).length : 0;

		byId("empty").hidden = count > 0;
		byId("empty").textContent = !listing ? NO_PATHS :
			matches ? "No function matches." : "There is nothing to show.";
		byId("table-status").textContent = this.view === "flat" ? counted(count, "function") : "";
		this.grid.reveal(this.selected);
		if (this.grid.active < 0)
			this.grid.scrollToMatch();
	}

	/** @param {Fn?} fn */
	select(fn) {
		this.selected = fn;
		this.grid.reveal(fn);
		this.flame.choose(fn?.owner ?? fn);
		this.filters.offer(fn?.owner ? null : this.shown.tree && fn);
		this.details.show(fn, this.shown);
	}

	/** @param {number} index past the last, it starts again */
	chooseView(index) {
		this.view = VIEWS[index % VIEWS.length];
		this.drawTable();
		byId(this.view).focus();
	}

	listen() {
		byId("data").addEventListener("change", () => {
			if (this.selected && !this.source.fns.includes(this.selected))
				this.selected = null;
			this.offerChoices(null);
			this.update();
		});
		byId("counter").addEventListener("change", () => {
			this.details.prefer(control("counter").value);
			this.update();
		});
		byId("thread").addEventListener("change", () => this.update());
		byId("inlined").addEventListener("change", () => {
			if (this.selected?.isInlined)
				this.selected = null;
			this.update();
		});
		byId("search").addEventListener("input", () => this.search());
		byId("search").addEventListener("keydown", (event) => {
			if (event.key !== "Enter")
				return;
			byId("grid").focus();
			this.grid.moveTo(this.grid.rows.findIndex((row) => row.isMatch));
		});
		for (const view of VIEWS)
			byId(view).addEventListener("click", () => this.chooseView(VIEWS.indexOf(view)));
		byId("tabs").addEventListener("keydown", (event) => dispatchKey(event, {
			ArrowRight: () => this.chooseView(VIEWS.indexOf(this.view) + 1),
			ArrowLeft: () => this.chooseView(VIEWS.indexOf(this.view) + VIEWS.length - 1),
		}));
		byId("theme").addEventListener("click", switchTheme);
		byId("show-help").addEventListener("click", showHelp);
		document.addEventListener("keydown", (event) => this.press(event));
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const takers = event.key === "/" ? "#search, dialog" : "#search, select, dialog";

		dispatchKey(event, /** @type {Element} */ (event.target).closest(takers) ? {} : {
			"/": () => control("search").select(),
			"?": showHelp,
			c: () => this.filters.toggle("charge"),
			l: () => this.filters.toggle("charge-library"),
			h: () => this.filters.toggle("hide"),
			f: () => this.filters.toggle("focus"),
			i: () => !byId("inlined-choice").hidden && byId("inlined").click(),
			u: () => this.filters.undo(this.filters.applied.slice(-1)),
		});
	}
}

function showHelp() {
	/** @type {HTMLDialogElement} */ (byId("help")).showModal();
}

function switchTheme() {
	const { style } = document.documentElement;
	const isDark = style.colorScheme ? style.colorScheme === "dark" :
		matchMedia("(prefers-color-scheme: dark)").matches;

	style.colorScheme = isDark ? "light" : "dark";
}

new Page(EMBEDDED);
