// The page of a comparison. It runs after the scripts that it takes from the report's page.

/**
 * @typedef {object} Judged A row of the table: a function, or a key of the function before it.
 * @property {string} name
 * @property {string?} module
 * @property {string} verdict
 * @property {number?} change
 * @property {number?} low
 * @property {number?} old
 * @property {number?} new
 * @property {boolean} isKey
 * @property {string[]} cells as the terminal's table has them
 *
 * @typedef {object} Diff What diff/html.c writes.
 * @property {string} event
 * @property {string?} period what a path's figures are of; null for shares
 * @property {string} subject
 * @property {string} summary
 * @property {string?} outcome
 * @property {string[]} warnings
 * @property {string[]} headings
 * @property {Judged[]} rows
 * @property {string[]} verdicts
 * @property {number[][]} paths each one's parent from 1, function, own two figures, and verdict
 *
 * @typedef {Judged & {fn: Fn, rank: number}} Item
 * @typedef {Call & {old: number, new: number, verdict: string}} Changed Its figures are with callees.
 */

const DIFF = /** @type {Diff} */ (/** @type {any} */ (EMBEDDED).diff);
const NOISE = "inconclusive";
/** @type {Record<string, string>} */
const PATH_WORDS = { added: "only in new", removed: "gone", [NOISE]: "within the noise" };

/** @returns {Item[]} */
function listItems() {
	/** @type {Fn | undefined} */
	let owner;

	return DIFF.rows.map((row, rank) => {
		const module = visible(row.module ?? "");
		const fn = {
			...WHOLE, name: row.name, module, moduleName: fileName(module),
			owner: row.isKey ? owner : undefined,
		};

		owner = row.isKey ? owner : fn;
		return { ...row, fn, rank };
	});
}

/** @param {Fn[]} fns @param {number} weight of the new profile in a frame's width, from 0 to 1 */
function changedTree(fns, weight) {
	/** @type {Changed[]} */
	const calls = [{ ...newCall(WHOLE, null, 0), old: 0, new: 0, verdict: NOISE }];

	for (const [parent, fn, before, after, verdict] of DIFF.paths) {
		const call = {
			...newCall(fns[fn], calls[parent], calls.length),
			self: (1 - weight) * before + weight * after,
			old: before, new: after, verdict: DIFF.verdicts[verdict],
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
	/** @type {[string, string, (item: Item) => number | string | null][]} */
	const figures = [
		["10.5em", "What is beyond doubt; failures come first", ({ rank }) => -rank],
		["6em", "From the old figure to the new", changeOf],
		["12em", "Where the change lies, for all functions at once", ({ low }) => low],
		["6em", "In the old profile", ({ old }) => old],
		["6em", "In the new profile", (item) => item.new],
		["9.5em", "The calls of one run; or self, and total with callees", ({ cells }) =>
			parseFloat(cells[cells.length - 1]) || cells[cells.length - 1]],
	];
	const columns = figures.map(([width, hint, key], i) => ({
		title: capitalised(DIFF.headings[i]), hint, width, key,
		cell: (/** @type {Row} */ { item }) => textCell(item.cells[i], i < 2 ? item.verdict : ""),
	}));

	return [{
		title: "Function", hint: "Sort by name", width: "minmax(min(18em, 44vw), 1fr)", isText: true,
		key: ({ name }) => name,
		cell: ({ fn }) => element("div", { role: "gridcell", class: "text" }, [
			fn.owner && element("span", { class: "name quiet" }, [`${fn.owner.name}, key`]),
			setName(element("span"), fn),
		]),
	}, ...columns, {
		title: "Module", hint: "Its executable or library", width: "minmax(7em, 12em)", isText: true,
		key: ({ fn }) => fn.moduleName,
		cell: ({ fn }) => textCell(fn.moduleName, "text quiet"),
	}];
}

class DiffPage {
	constructor() {
		this.items = listItems();
		this.fns = this.items.filter(({ isKey }) => !isKey).map(({ fn }) => fn);
		this.columns = verdictColumns();
		this.state = FIRST_VIEW;
		this.tree = emptyTree();
		/** @type {Found?} */
		this.found = null;
		/** @type {Listing} */
		this.listing = { columns: this.columns, sortedBy: "Verdict", rows: () => [] };
		this.grid = new Grid(byId("grid"), new References(this.items.map(({ fn }) => fn)), (changes) => {
			const fn = changes.selected;

			this.go(changes);
			this.flame.reveal((call) => call.fn === (fn?.owner ?? fn));
		});
		this.flame = new ChangeFlame(byId("flame"), (changes) => this.go(changes));
		this.query = /** @type {HTMLInputElement} */ (byId("search"));
		this.widths = /** @type {HTMLSelectElement} */ (byId("widths"));
		this.introduce();
		this.listen();
		this.draw();
		this.flame.scrollToZoom();
		this.flame.reveal(({ verdict }) => verdict !== NOISE);
	}

	introduce() {
		document.title = `${DIFF.subject} · pmbpf diff`;
		fill(byId("command"), [DIFF.subject]).title = DIFF.subject;
		fill(byId("outcome"), [DIFF.outcome]);
		fill(byId("summary"), [DIFF.summary]);
		fill(byId("notes-brief"), [counted(DIFF.warnings.length, "warning")]);
		fill(byId("notes-full"), DIFF.warnings.map((text) => element("li", {}, [visible(text)])));
		byId("notes").hidden = !DIFF.warnings.length;
		for (const id of ["flame-panel", "width-choice", "legend"])
			byId(id).hidden = !DIFF.paths.length;
		byId("no-paths").hidden = DIFF.paths.length > 0;
	}

	/** @param {Partial<ViewState>} changes */
	go(changes) {
		const { tree, flame, state: { zoom } } = this;

		this.state = { ...this.state, zoom: zoom && followPath(zoom, tree), ...changes };
		flame.show(tree, { ...flame.scale, metric: DIFF.event, whole: tree[0].total }, this.state, this.found);
		this.grid.show(this.listing, this.state);
	}

	draw() {
		this.tree = changedTree(this.fns, Number(this.widths.value));
		this.search();
	}

	search() {
		const matches = matcherFor(this.query.value, this.items.map(({ fn }) => fn));
		const items = this.items.filter(({ fn }) =>
			!matches || matches(fn) || (fn.owner && matches(fn.owner)));
		const sums = { old: 0, new: 0, end: 0 };

		for (const call of /** @type {Changed[]} */ (this.tree)) {
			if (call.parent && call.index >= sums.end && matches?.(call.fn))
				Object.assign(sums, { old: sums.old + call.old, new: sums.new + call.new, end: call.end });
		}
		byId("matches").textContent = !matches || !DIFF.paths.length ? "" :
			`${showBoth(sums.old, sums.new)} in matching functions and their callees`;
		byId("table-status").textContent =
			counted(items.filter(({ isKey }) => !isKey).length, "function");
		this.found = matches && searchTree(this.tree, matches);
		this.listing = {
			...this.listing,
			rows: (order) => [...items].sort(order).map((item) => ({ fn: item.fn, item })),
		};
		this.go({});
		if (matches)
			this.flame.reveal(({ fn }) => matches(fn));
	}

	listen() {
		const help = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
		const { style } = document.documentElement;

		this.widths.addEventListener("change", () => this.draw());
		this.query.addEventListener("input", () => this.search());
		this.query.addEventListener("keydown", (event) => dispatchKey(event, {
			Enter: () => {
				byId("grid").focus();
				this.grid.moveTo(0);
			},
		}));
		byId("theme").addEventListener("click", () => {
			const current = style.colorScheme ||
				(matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

			style.colorScheme = current === "dark" ? "light" : "dark";
		});
		byId("show-help").addEventListener("click", help);
		document.addEventListener("keydown", (event) => {
			if (!(/** @type {Element} */ (event.target).closest("input, dialog")))
				dispatchKey(event, { "/": () => this.query.select(), "?": help });
		});
	}
}

new DiffPage();
