// The page of a comparison. It runs after the scripts that it takes from the report's page.

/**
 * @typedef {object} Judged A row of the table: a function, or a key of the function before it.
 * @property {string} name
 * @property {string?} module
 * @property {string?} file
 * @property {string} [address]
 * @property {string} verdict
 * @property {string?} obstacle why it cannot be judged
 * @property {number?} change
 * @property {number?} low
 * @property {number?} old
 * @property {number?} new
 * @property {number?} calls in the new profile
 * @property {boolean} isKey
 * @property {boolean} hasNamesake
 * @property {string[]} cells as the terminal's table has them
 *
 * @typedef {object} Diff What diff/html.c writes.
 * @property {string} event
 * @property {string?} period what a path's figures are of; null for shares
 * @property {string} subject
 * @property {string} summary
 * @property {string?} outcome
 * @property {string?} refusal why the gate could judge nothing
 * @property {string[]} cuts on files that were read only in part
 * @property {string[]} warnings
 * @property {string[]} headings
 * @property {Judged[]} rows
 * @property {string[]} verdicts
 * @property {number[][]} paths each one's parent from 1, function, own two figures, and verdict
 *
 * @typedef {Judged & {fn: Fn, rank: number}} Item
 * @typedef {Call & {old: number, new: number, verdict: string}} Changed Its figures are with callees.
 * @typedef {ViewState & {widths: string}} DiffState
 */

const DIFF = /** @type {Diff} */ (/** @type {any} */ (EMBEDDED).diff);
const NOISE = "inconclusive";
/** Inconclusive too, but for lack of evidence, and so no sign that the change is small. */
const UNJUDGED = "unjudged";
/** The room under the table for the selected function's name. */
const SELECTED_ROWS = 3;
/** @type {Record<string, string>} */
const PATH_WORDS = { [NOISE]: "within the noise", [UNJUDGED]: "not judged" };
/** @type {Record<string, number>} The new profile's part in a frame's width. */
const WEIGHTS = { mean: 0.5, new: 1, old: 0 };
/** @type {DiffState} */
const FIRST_DIFF = { ...FIRST_VIEW, widths: "mean" };

/** @param {string} verdict of a row, or of one of its paths @param {Judged} row */
function shownVerdict(verdict, { obstacle }) {
	return verdict === NOISE && obstacle ? UNJUDGED : verdict;
}

/** @returns {Item[]} */
function listItems() {
	/** @type {Fn | undefined} */
	let owner;

	return DIFF.rows.map((row, rank) => {
		const module = visible(row.module ?? "");
		const fn = {
			...WHOLE, name: visible(row.name), module, moduleName: fileName(module),
			address: row.address ?? null, owner: row.isKey ? owner : undefined,
		};
		const verdict = shownVerdict(row.verdict, row);
		const cells = row.cells.map((text) => (verdict === UNJUDGED ? text.replace(NOISE, PATH_WORDS[verdict]) : text));

		owner = row.isKey ? owner : fn;
		return { ...row, verdict, cells, fn, rank };
	});
}

/** @param {Item[]} functions @param {number} weight one of WEIGHTS */
function changedTree(functions, weight) {
	const isAnyJudged = functions.some(({ low }) => low !== null);
	/** @type {Changed[]} */
	const calls = [{ ...newCall(WHOLE, null, 0), old: 0, new: 0, verdict: isAnyJudged ? NOISE : UNJUDGED }];

	for (const [parent, fn, before, after, verdict] of DIFF.paths) {
		const call = {
			...newCall(functions[fn].fn, calls[parent], calls.length),
			self: (1 - weight) * before + weight * after,
			old: before, new: after, verdict: shownVerdict(DIFF.verdicts[verdict], functions[fn]),
		};

		calls[parent].children.push(call);
		calls.push(call);
	}
	for (let i = calls.length; --i;) {
		const parent = /** @type {Changed} */ (calls[i].parent);

		parent.old += calls[i].old;
		parent.new += calls[i].new;
	}
	return arrange(calls);
}

/** @param {number} before @param {number} after */
function showBoth(before, after) {
	const figures = [before, after].map((figure) =>
		(DIFF.period ? showValue(figure, DIFF.event) : showShare(figure, 1)));

	return figures.join(" → ") + (DIFF.period ? ` per ${DIFF.period}` : "");
}

class ChangeFlame extends Flame {
	/** @param {Call} call */
	figuresOf(call) {
		const { old, new: now, verdict, parent } = /** @type {Changed} */ (call);

		return showBoth(old, now) + (parent ? `, ${PATH_WORDS[verdict] ?? verdict}` : "");
	}

	/** @param {Call} call @param {number} pixel */
	drawFrame(call, pixel) {
		const { old, new: now, verdict } = /** @type {Changed} */ (call);
		const frame = super.drawFrame(call, pixel);
		const change = Math.abs(now - old) / (Math.max(old, now) || 1);

		frame.classList.add(verdict);
		frame.style.setProperty("--depth", String(Math.min(2 * change, 1)));
		return frame;
	}

	/**
	 * Scrolls to the frame whose figure changed most, since changes can lie deep.
	 * @param {(call: Changed) => boolean} isWanted
	 */
	reveal(isWanted) {
		const size = (/** @type {Changed} */ call) => Math.abs(call.new - call.old);
		const calls = /** @type {Changed[]} */ (this.tree).filter((call) =>
			call.parent && isWanted(call) && this.isShown(call));

		if (!calls.length)
			return;
		this.active = calls.reduce((most, call) => (size(call) > size(most) ? call : most));
		this.root.scrollTop = this.active.depth * FRAME_HEIGHT - this.root.clientHeight / 2;
		this.draw();
		this.tell(this.active);
	}
}

/** @param {string} text @param {string} kind */
function textCell(text, kind) {
	return element("div", { role: "gridcell", class: kind }, [text]);
}

/** @param {Item} item one that came from nothing has no finite change */
function changeOf({ change, old, new: now }) {
	return old === 0 && now ? Infinity : change;
}

/** @returns {Column[]} */
function verdictColumns() {
	const isLong = DIFF.rows.some(({ cells: [verdict] }) => verdict.length > `${NOISE}: FAIL`.length);
	/** @type {[string, string, (item: Item) => number | string | null][]} */
	const figures = [
		[isLong ? "15em" : "10.5em", "What is beyond doubt; failures come first", ({ rank }) => -rank],
		["6em", "From the old figure to the new", changeOf],
		["11em", "Where the change lies, for all functions at once", ({ low }) => low],
		["6em", "In the old profile", ({ old }) => old],
		["6em", "In the new profile", (item) => item.new],
		["9.5em", "The calls of one run; or self, and total with callees", ({ cells, calls }) =>
			(DIFF.headings.includes("calls") ? calls : cells[cells.length - 1])],
	];
	const columns = figures.map(([width, hint, key], i) => ({
		title: capitalised(DIFF.headings[i]), hint, width, key,
		cell: (/** @type {Row} */ { item }) => textCell(item.cells[i], i < 2 ? item.verdict : ""),
	}));

	return [{
		title: "Function", hint: "Sort by name", width: "minmax(min(18em, 40vw), 1fr)", isText: true,
		key: ({ name }) => name,
		cell: ({ fn, item }) => element("div", { role: "gridcell", class: "text" }, [
			fn.owner && setName(element("span", { class: "quiet" }), fn.owner),
			fn.owner && element("span", { class: "quiet" }, ["key"]),
			setName(element("span"), fn),
			item.hasNamesake && item.file && element("span", { class: "aside" }, [visible(fileName(item.file))]),
		]),
	}, ...columns, {
		title: "Module", hint: "Its executable or library", width: "minmax(7em, 12em)", isText: true,
		key: ({ fn }) => fn.moduleName,
		cell: ({ fn }) => textCell(fn.moduleName, "text quiet"),
	}];
}

/** @param {Item[]} items @param {Matcher?} matches @returns {Listing} */
function listVerdicts(items, matches) {
	const listed = items.filter(({ fn }) => !matches || matches(fn) || (fn.owner && matches(fn.owner)));

	return {
		columns: verdictColumns(),
		sortedBy: "Verdict",
		rows: (order) => [...listed].sort(order).map((item) => ({ fn: item.fn, item })),
	};
}

/** @param {Tree} tree @param {Matcher?} matches */
function describeMatches(tree, matches) {
	const sums = { old: 0, new: 0, end: 0 };

	if (!matches || !DIFF.paths.length)
		return "";
	for (const call of /** @type {Changed[]} */ (tree)) {
		if (call.parent && call.index >= sums.end && matches(call.fn))
			Object.assign(sums, { old: sums.old + call.old, new: sums.new + call.new, end: call.end });
	}
	return `${showBoth(sums.old, sums.new)} in matching functions and their callees`;
}

/** @param {Item | undefined} item its whole name, and where it is */
function showSelected(item) {
	byId("selected").hidden = !item;
	if (!item)
		return;
	const { fn: { name, owner, module }, file, verdict, obstacle } = item;
	const place = [owner && `a key of ${owner.name}`, module, file && visible(file)];

	fill(byId("whole-name"), [name]);
	fill(byId("place"), [place.filter(Boolean).join(" · ")]);
	fill(byId("obstacle"), [verdict === UNJUDGED && `It cannot be judged, because ${obstacle}.`]);
}

/** @param {Item[]} functions */
function introduce(functions) {
	const unjudged = functions.filter(({ verdict }) => verdict === UNJUDGED).length;
	const warnings = [...DIFF.refusal ? [DIFF.refusal] : [], ...DIFF.cuts, ...DIFF.warnings];

	document.title = `${DIFF.subject} · pmbpf diff`;
	fill(byId("command"), [DIFF.subject]);
	fill(byId("outcome"), [DIFF.outcome]);
	fill(byId("summary"), [
		DIFF.summary,
		unjudged > 0 && `Of the inconclusive functions, ${GROUPED.format(unjudged)} could not be judged.`,
	]);
	fill(byId("notes-brief"), [counted(warnings.length, "warning")]);
	fill(byId("notes-full"), warnings.map((text) => element("li", {}, [visible(text)])));
	byId("notes").hidden = !warnings.length;
	for (const id of ["flame-panel", "width-choice", "legend"])
		byId(id).hidden = !DIFF.paths.length;
	byId("no-paths").hidden = DIFF.paths.length > 0;
	document.body.style.setProperty("--rows", String(DIFF.rows.length + SELECTED_ROWS));
}

class DiffPage {
	constructor() {
		const items = listItems();
		const all = items.map(({ fn }) => fn);
		const functions = items.filter(({ isKey }) => !isKey);
		const references = new References(all);

		this.items = items;
		this.state = FIRST_DIFF;
		this.treeFor = remembered((/** @type {string} */ widths) => changedTree(functions, WEIGHTS[widths]));
		this.matcherFor = remembered((/** @type {string} */ search) => matcherFor(search, all));
		this.listingFor = remembered(listVerdicts);
		this.foundIn = remembered((/** @type {Tree} */ tree, /** @type {Matcher?} */ matches) =>
			matches && searchTree(tree, matches));
		this.flame = new ChangeFlame(byId("flame"), (changes, run) => this.go(changes, run));
		this.grid = new Grid(byId("grid"), references, (changes, run) => {
			this.go(changes, run);
			if (changes.selected)
				this.revealSelected();
		});
		/** @type {Address<DiffState>} */
		this.address = new Address([{
			name: "widths",
			write: ({ widths }) => widths !== FIRST_DIFF.widths && widths,
			read: (widths) => Object.hasOwn(WEIGHTS, widths) && { widths },
		}, ...viewFields(references, {
			treeOf: (/** @type {DiffState} */ { widths }) => this.treeFor(widths),
			columnsOf: verdictColumns,
			has: () => true,
			firstSelected: null,
		})], FIRST_DIFF, (state) => this.visit(state));

		introduce(functions);
		document.body.style.setProperty("--levels", String(1 + this.treeFor(FIRST_DIFF.widths)
			.reduce((most, call) => Math.max(most, call.depth), 0)));
		byId("widths").addEventListener("change", () => this.go({ widths: control("widths").value }));
		listenToControls(this);
		this.address.visit();
	}

	/** @param {Partial<DiffState>} changes @param {string} [run] */
	go(changes, run) {
		this.show({ ...this.state, ...changes });
		if (changes.search)
			this.revealChange();
		this.address.record(this.state, run);
	}

	/** @param {DiffState} state what the address says */
	visit(state) {
		this.show(state);
		this.flame.scrollToZoom();
		if (state.selected)
			this.revealSelected();
		else
			this.revealChange();
		return this.state;
	}

	revealSelected() {
		const { selected } = this.state;

		this.flame.reveal(({ fn }) => fn === (selected?.owner ?? selected));
	}

	revealChange() {
		const matches = this.matcherFor(this.state.search);

		this.flame.reveal(({ fn, verdict }) => (matches ? matches(fn) : ![NOISE, UNJUDGED].includes(verdict)));
	}

	/** @param {DiffState} state */
	show(state) {
		const tree = this.treeFor(state.widths);
		const matches = this.matcherFor(state.search);
		const scale = { ...this.flame.scale, metric: DIFF.event, whole: tree[0].total };

		this.state = { ...state, zoom: state.zoom && followPath(state.zoom, tree) };
		this.drawControls();
		showSelected(this.items.find(({ fn }) => fn === state.selected));
		byId("matches").textContent = describeMatches(tree, matches);
		byId("flame-panel").classList.toggle("empty", !scale.whole);
		this.flame.show(tree, scale, this.state, this.foundIn(tree, matches));
		this.grid.show(this.listingFor(this.items, matches), this.state);
		byId("table-status").textContent =
			counted(this.grid.rows.filter(({ fn }) => !fn.owner).length, "function");
		byId("empty").hidden = !matches || this.grid.rows.length > 0;
	}

	drawControls() {
		setControls({ widths: this.state.widths, search: this.state.search });
	}
}

new DiffPage();
