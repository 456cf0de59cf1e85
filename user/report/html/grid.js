// A table that sorts and follows the keyboard. Only the rows in view have elements.

/**
 * @typedef {object} Row
 * @property {Fn} fn
 * @property {number} [level] in a tree, from 1
 * @property {boolean} [isOpen] absent in a leaf
 * @property {boolean} [isMatch]
 * @property {any} item what the columns show
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {string} hint
 * @property {string} width as a track of a CSS grid
 * @property {boolean} [isText]
 * @property {(item: any) => number | string | null} key
 * @property {(row: Row) => HTMLElement} cell
 *
 * @typedef {(left: any, right: any) => number} Order
 *
 * @typedef {{title: string, isFalling: boolean}} Sort
 * @typedef {Map<string, boolean>} Branches Whether each that was toggled is open, by its path.
 *
 * @typedef {object} Listing
 * @property {Column[]} columns
 * @property {string} sortedBy at first
 * @property {(order: Order, wasOpened: (item: any) => boolean | undefined) => Row[]} rows
 * @property {boolean} [isTree] then each item is a `Step`
 */

const ROW_HEIGHT = 26;
const SPARE_ROWS = 8;

/**
 * What was not measured comes last, in either direction.
 * @param {Column} column @param {boolean} isFalling
 * @returns {Order}
 */
function orderBy(column, isFalling) {
	return (leftItem, rightItem) => {
		const left = column.key(leftItem);
		const right = column.key(rightItem);

		if (left === null || right === null)
			return Number(left === null) - Number(right === null);
		if (typeof left !== typeof right)
			return typeof left === "string" ? 1 : -1;
		return (Number(left > right) - Number(left < right)) * (isFalling ? -1 : 1);
	};
}

/** @param {Listing} listing @returns {Row | undefined} */
function firstRow({ columns, sortedBy, rows }) {
	const column = columns.find(({ title }) => title === sortedBy) ?? columns[0];

	return rows(orderBy(column, true), () => false)[0];
}

class Grid {
	/** @param {HTMLElement} root @param {References} references @param {Go} go */
	constructor(root, references, go) {
		this.root = root;
		this.references = references;
		this.go = go;
		this.head = element("div", { role: "row", class: "head", "aria-rowindex": 1 });
		this.body = element("div", { role: "rowgroup", class: "body" });
		/** @type {Listing} */
		this.listing = { columns: [], sortedBy: "", rows: () => [] };
		/** What is drawn. */
		this.state = FIRST_VIEW;
		/** @type {Row[]} */
		this.rows = [];
		this.active = -1;
		root.style.setProperty("--row", `${ROW_HEIGHT}px`);
		root.append(this.head, this.body);
		root.addEventListener("scroll", () => this.draw());
		root.addEventListener("keydown", (event) => this.press(event));
		this.body.addEventListener("click", (event) => this.click(event));
		new ResizeObserver(() => this.draw()).observe(root);
	}

	get sort() {
		return this.state.sort ?? { title: this.listing.sortedBy, isFalling: true };
	}

	/** @param {Listing} listing @param {ViewState} state */
	show(listing, state) {
		const old = this.state;
		const isNew = listing !== this.listing;
		const { title: sortedBefore } = this.sort;
		const isResorted = state.sort?.title !== old.sort?.title ||
			state.sort?.isFalling !== old.sort?.isFalling;

		this.listing = listing;
		this.state = state;
		if (isNew)
			this.drawHead();
		if (isNew || isResorted || state.branches !== old.branches)
			this.list();
		this.active = this.findSelected();
		if (isNew || isResorted)
			this.root.scrollTop = isNew ? (this.rows.findIndex((row) => row.isMatch) - 2) * ROW_HEIGHT : 0;
		if (isNew || state.selected !== old.selected || state.row !== old.row)
			this.scrollToActive();
		this.draw();
		if (this.sort.title !== sortedBefore)
			this.scrollToSorted();
	}

	/** Scrolls as little as shows that column beside the names, which stay in place. */
	scrollToSorted() {
		const [names, sorted] = [this.head.firstElementChild, this.head.querySelector("[aria-sort]")];

		if (!names || !sorted || sorted === names)
			return;
		const { left, right } = sorted.getBoundingClientRect();
		const edge = this.root.getBoundingClientRect().left + this.root.clientWidth;

		this.root.scrollLeft += Math.min(Math.max(right - edge, 0), left - names.getBoundingClientRect().right);
	}

	drawHead() {
		const { columns, isTree } = this.listing;
		/** @param {Column} column */
		const sortBy = ({ title, isText }) => this.go({
			sort: { title, isFalling: this.sort.title === title ? !this.sort.isFalling : !isText },
		});

		this.root.setAttribute("role", isTree ? "treegrid" : "grid");
		this.root.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
		fill(this.head, columns.map((column) => element("div", {
			role: "columnheader", class: column.isText ? "text" : null,
		}, [button(column.title, () => sortBy(column), { title: column.hint })])));
	}

	list() {
		const { sort: { title, isFalling }, state: { branches } } = this;
		const wasOpened = (/** @type {Step} */ item) =>
			(branches.size ? branches.get(this.references.pathTo(item)) : undefined);

		this.listing.columns.forEach((column, i) => {
			const direction = isFalling ? "descending" : "ascending";

			setAttributes(this.head.children[i], { "aria-sort": column.title === title ? direction : null });
			if (column.title === title)
				this.rows = this.listing.rows(orderBy(column, isFalling), wasOpened);
		});
		this.root.setAttribute("aria-rowcount", String(this.rows.length + 1));
		this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
	}

	/** In a tree, a function can have many rows. */
	findSelected() {
		const { selected, row } = this.state;
		const index = !row ? -1 : this.rows.findIndex(({ fn, item }) =>
			fn === selected && this.references.pathTo(item) === row);

		return index < 0 ? this.rows.findIndex(({ fn }) => fn === selected) : index;
	}

	draw() {
		const { scrollTop, clientHeight } = this.root;
		const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0);
		const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
		const shown = this.rows.slice(first, end).map((_, i) => this.drawRow(first + i));

		// A screen reader needs the active row even when it is out of view.
		if (this.active >= 0 && (this.active < first || this.active >= end))
			shown.push(this.drawRow(this.active));
		fill(this.body, shown);
		fitNames(this.body);
		setAttributes(this.root, {
			"aria-activedescendant": this.active < 0 ? null : `row-${this.active}`,
		});
	}

	/** @param {number} index */
	drawRow(index) {
		const row = this.rows[index];

		return element("div", {
			role: "row",
			id: `row-${index}`,
			class: row.isMatch ? "match" : null,
			style: `top:${index * ROW_HEIGHT}px;${row.fn.colour}`,
			"data-index": index,
			"aria-rowindex": index + 2,
			"aria-selected": index === this.active,
			"aria-level": row.level,
			"aria-expanded": row.isOpen,
		}, this.listing.columns.map((column) => column.cell(row)));
	}

	scrollToActive() {
		if (this.active >= 0)
			scrollToShow(this.root, this.active * ROW_HEIGHT, (this.active + 2) * ROW_HEIGHT);
	}

	/** @param {number} index @param {string} [run] @param {boolean} toggles its branch too */
	choose(index, run, toggles = false) {
		const row = this.rows[Math.max(0, Math.min(index, this.rows.length - 1))];

		if (!row)
			return;
		const path = this.listing.isTree ? this.references.pathTo(row.item) : "";
		const isAmbiguous = this.rows.some((other) => other.fn === row.fn && other !== row);
		const { branches } = this.state;

		this.go({
			selected: row.fn,
			row: isAmbiguous ? path : null,
			branches: toggles && row.isOpen !== undefined ? new Map(branches).set(path, !row.isOpen) : branches,
		}, run);
		this.scrollToActive();
	}

	/** @param {number} index */
	moveTo(index) {
		this.choose(index, "rows");
	}

	toggle() {
		if (this.active >= 0)
			this.choose(this.active, "rows", true);
	}

	moveToParent() {
		const level = this.rows[this.active]?.level ?? 1;
		let index = this.active;

		while (level > 1 && this.rows[index].level !== level - 1)
			index--;
		this.moveTo(index);
	}

	/** @param {MouseEvent} event */
	click(event) {
		const isOnArrow = /** @type {Element} */ (event.target).matches(".arrow");

		if (indexAt(event) >= 0)
			this.choose(indexAt(event), undefined, isOnArrow || event.detail === 2);
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const screenful = Math.max(Math.floor(this.root.clientHeight / ROW_HEIGHT) - 2, 1);
		const isOpen = this.rows[this.active]?.isOpen;

		dispatchKey(event, event.target !== this.root ? {} : {
			ArrowDown: () => this.moveTo(this.active + 1),
			ArrowUp: () => this.moveTo(this.active - 1),
			PageDown: () => this.moveTo(this.active + screenful),
			PageUp: () => this.moveTo(this.active - screenful),
			Home: () => this.moveTo(0),
			End: () => this.moveTo(this.rows.length),
			...this.listing.isTree && {
				ArrowRight: () => (isOpen ? this.moveTo(this.active + 1) : this.toggle()),
				ArrowLeft: () => (isOpen ? this.toggle() : this.moveToParent()),
				Enter: () => this.toggle(),
			},
		});
	}
}
