// The page: its controls take steps from one state to the next, and all is drawn from that state.

/** @param {Source} source */
function offerChoices({ metrics, paths, isSampled, fns }) {
	const tasks = paths?.tasks ?? [];
	const unmeasured = isSampled ? [] : Object.keys(EMBEDDED.profile.events)
		.filter((name) => !metrics.includes(name));

	fill(byId("counter"), [
		...metrics.map((name) => new Option(visible(name), name)),
		...unmeasured.map((name) =>
			element("option", { disabled: "" }, [`${visible(name)} (not measured)`])),
	]);
	fill(byId("thread"), [
		new Option("all", String(ALL_TASKS)),
		...tasks.map((task, i) => new Option(taskLabel(task), String(i))),
	]);
	byId("thread-choice").hidden = tasks.length < 2;
	byId("inlined-choice").hidden = !fns.some((fn) => fn.isInlined);
	byId("applied").hidden = !paths?.paths.length && !FIXED_FILTERS;
	byId("table-legend").hidden = isSampled;
	document.body.classList.toggle("annotated", isSampled && SAMPLES.annotations.length > 0);
}

/**
 * The panels are as high as they would be without filters, so that none moves what is below them.
 * @param {Source} source @param {boolean} showsInlined
 */
function reserveRoom(source, showsInlined) {
	const { style } = document.body;
	const keys = source.isSampled ? [] : EMBEDDED.profile.functions.map((it) => 1 + (it.keys?.length ?? 0));

	style.setProperty("--levels", String(1 + deepestPath(source, showsInlined)));
	style.setProperty("--rows",
		String(Math.max(source.paths?.paths.length ?? 0, keys.reduce((sum, rows) => sum + rows, 0))));
}

class Page {
	/** @param {Profile} profile */
	constructor(profile) {
		const catalogue = new Catalogue(profile.functions,
			profile.sampling?.tree?.metrics.includes("off-cpu-ns"));
		const sources = findSources(profile, catalogue, SAMPLES);
		const references = new References(catalogue.all);
		/** @type {GoTo} */
		const go = (changes, run) => this.go(changes, run);

		this.sources = sources;
		this.grid = new Grid(byId("grid"), references, go);
		this.flame = new Flame(byId("flame"), go);
		this.details = new Details(profile, go, () => this.showData("sampled"));
		this.filters = new Filters(go);
		// Each of these works only when what it depends on has changed.
		this.cached = {
			shown: remembered(computeShown),
			matcher: remembered((/** @type {string} */ search) => matcherFor(search, catalogue.all)),
			listing: remembered(computeListing.bind(null, catalogue.measured, sources.get("sampled"))),
			found: remembered((/** @type {Tree?} */ tree, /** @type {Matcher?} */ matches) =>
				tree && matches && searchTree(tree, matches)),
			offerChoices: remembered(offerChoices),
			reserveRoom: remembered(reserveRoom),
			showStates: remembered(showStates.bind(null, go)),
			showDetails: remembered(this.details.show.bind(this.details)),
		};
		this.first = this.state = this.settle(firstState(sources));
		this.address = new Address([
			...choiceFields(sources, this.first, references),
			...viewFields(references, {
				treeOf: (/** @type {State} */ state) => this.shownIn(state).tree,
				columnsOf: (state) => this.listingIn(state)?.columns ?? [],
				has: canShow,
				firstSelected: this.first.selected,
			}),
		], this.first, (state) => this.visit(state));

		fill(byId("data"), [...sources.keys()].map((name) => new Option(name, name)));
		byId("data-choice").hidden = sources.size < 2;
		showSummary(profile);
		this.listen();
		this.address.visit();
	}

	/** @param {State} state */
	shownIn({ source, metric, filters, task, showsInlined }) {
		return this.cached.shown(source, metric, filters, task, showsInlined);
	}

	/** @param {State} state */
	listingIn(state) {
		return this.cached.listing(this.shownIn(state), state.view, this.cached.matcher(state.search));
	}

	/**
	 * Keeps as much of the zoom, the order and the selection as the other choices allow.
	 * @param {State} state
	 * @returns {State}
	 */
	settle(state) {
		const { selected, zoom, sort } = state;
		const { tree } = this.shownIn(state);
		const listing = this.listingIn(state);
		const stays = selected && canShow(state, selected);

		return {
			...state,
			zoom: tree && zoom && followPath(zoom, tree),
			isLarge: state.isLarge && tree !== null,
			sort: listing?.columns.some(({ title }) => title === sort?.title) ? sort : null,
			selected: stays ? selected : listing && firstRow(listing)?.fn || null,
		};
	}

	/** @param {Partial<State>} changes @param {string} [run] */
	go(changes, run) {
		this.state = this.settle({ ...this.state, ...changes });
		this.draw();
		this.address.record(this.state, run);
	}

	/** @param {State} state what the address says */
	visit(state) {
		this.state = this.settle(state);
		this.draw();
		this.flame.scrollToZoom();
		// Whoever has only sorted is looking at the top.
		if (this.state.sort && this.state.selected === this.first.selected && !this.state.row)
			byId("grid").scrollTop = 0;
		return this.state;
	}

	draw() {
		const { selected, histogram, expanded, filters, search } = this.state;
		const shown = this.shownIn(this.state);
		const found = this.cached.found(shown.tree, this.cached.matcher(search));
		const reasons = explainNoGraph(shown);

		this.drawControls();
		this.cached.reserveRoom(shown.source, shown.showsInlined);
		this.cached.showStates(shown, expanded);
		this.filters.show(filters, shown.tree && !selected?.owner ? selected : null);
		this.cached.showDetails(selected, shown, histogram, expanded);
		byId("kept").textContent = describeKept(shown);
		byId("matches").textContent = !found ? "" :
			`${showShare(found.total, shown.scale.whole)} in matching functions and their callees`;
		fill(byId("no-graph"), reasons.map((text) => element("p", {}, [text])));
		byId("flame-panel").classList.toggle("empty", reasons.length > 0);
		this.flame.show(shown.tree ?? emptyTree(), shown.scale, this.state, found);
		this.drawTable();
	}

	drawControls() {
		const { source, metric, task, showsInlined, search, view } = this.state;

		this.cached.offerChoices(source);
		setControls({ data: source.name, counter: metric, thread: task, search });
		control("inlined").checked = showsInlined;
		for (const tab of VIEWS) {
			setAttributes(byId(tab), {
				"aria-selected": tab === view, "aria-controls": "view", tabindex: tab === view ? 0 : -1,
			});
		}
		byId("view").setAttribute("aria-labelledby", view);
		byId("grid").setAttribute("aria-labelledby", view);
	}

	drawTable() {
		const listing = this.listingIn(this.state);

		byId("grid").hidden = !listing;
		if (listing)
			this.grid.show(listing, this.state);
		const count = listing ? this.grid.rows.filter(({ fn }) => !fn.owner).length : 0;

		byId("table-note").textContent = explainFewerColumns(this.shownIn(this.state), this.state.view);
		byId("empty").hidden = count > 0;
		byId("empty").textContent = !listing ? "This view needs call paths, and the profile has none." :
			this.state.search.trim() ? "No function matches." : "There is nothing to show.";
		byId("table-status").textContent = this.state.view === "flat" ? counted(count, "function") : "";
	}

	/** @param {number} index past the last, it starts again @param {string} [run] */
	chooseView(index, run) {
		const view = VIEWS[index % VIEWS.length];

		if (view !== this.state.view)
			this.go({ view, sort: null, row: null, branches: new Map() }, run);
		byId(view).focus();
	}

	/** @param {string} name of a source */
	showData(name) {
		this.go(withSource(this.sources.get(name) ?? this.state.source, this.first));
	}

	listen() {
		/** @type {Record<string, (control: HTMLInputElement) => Partial<State>>} */
		const choices = {
			counter: ({ value }) => withMetric(value, this.state),
			thread: ({ value }) => ({ task: Number(value) }),
			inlined: ({ checked }) => ({ showsInlined: checked }),
		};

		byId("data").addEventListener("change", () => this.showData(control("data").value));
		for (const [id, changesOf] of Object.entries(choices))
			byId(id).addEventListener("change", () => this.go(changesOf(control(id))));
		for (const view of VIEWS)
			byId(view).addEventListener("click", () => this.chooseView(VIEWS.indexOf(view)));
		byId("tabs").addEventListener("keydown", (event) => dispatchKey(event, {
			ArrowRight: () => this.chooseView(VIEWS.indexOf(this.state.view) + 1, "tabs"),
			ArrowLeft: () => this.chooseView(VIEWS.indexOf(this.state.view) + VIEWS.length - 1, "tabs"),
		}));
		listenToControls(this, {
			c: () => this.filters.toggle("charge"),
			l: () => this.filters.toggle("charge-library"),
			h: () => this.filters.toggle("hide"),
			f: () => this.filters.toggle("focus"),
			i: () => !byId("inlined-choice").hidden && byId("inlined").click(),
			u: () => this.filters.undoLast(),
		});
	}
}

new Page(EMBEDDED.profile);
