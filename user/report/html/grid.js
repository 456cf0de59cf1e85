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
 * @typedef {object} Listing
 * @property {string} name a listing keeps the order that the last one of this name had
 * @property {Column[]} columns
 * @property {string} sortedBy at first
 * @property {(order: Order) => Row[]} rows
 * @property {(row: Row) => void} [toggle] in a tree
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

class Grid {
	/** @param {HTMLElement} root @param {(fn: Fn) => void} onSelect */
	constructor(root, onSelect) {
		this.root = root;
		this.onSelect = onSelect;
		this.head = element("div", { role: "row", class: "head", "aria-rowindex": 1 });
		this.body = element("div", { role: "rowgroup", class: "body" });
		/** @type {Listing} */
		this.listing = { name: "", columns: [], sortedBy: "", rows: () => [] };
		/** @type {Map<string, {title: string, isFalling: boolean}>} */
		this.orders = new Map();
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

	/** @param {Listing} listing */
	show(listing) {
		const { columns } = listing;

		this.listing = listing;
		if (!columns.some(({ title }) => title === this.orders.get(listing.name)?.title))
			this.orders.set(listing.name, { title: listing.sortedBy, isFalling: true });
		this.root.setAttribute("role", listing.toggle ? "treegrid" : "grid");
		this.root.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
		fill(this.head, columns.map((column) => element("div", {
			role: "columnheader", class: column.isText ? "text" : null,
		}, [button(column.title, () => this.sort(column), { title: column.hint })])));
		this.active = -1;
		this.root.scrollTop = 0;
		this.list();
	}

	/** @param {Column} column */
	sort({ title, isText }) {
		const old = this.orders.get(this.listing.name);
		const isFalling = old?.title === title ? !old.isFalling : !isText;

		this.orders.set(this.listing.name, { title, isFalling });
		this.root.scrollTop = 0;
		this.list();
	}

	list() {
		const order = this.orders.get(this.listing.name);
		const activeItem = this.rows[this.active]?.item;

		this.rows = [];
		this.listing.columns.forEach((column, i) => {
			const isSorted = column.title === order?.title;
			const direction = order?.isFalling ? "descending" : "ascending";

			setAttributes(this.head.children[i], { "aria-sort": isSorted ? direction : null });
			if (isSorted)
				this.rows = this.listing.rows(orderBy(column, order.isFalling));
		});
		this.active = this.rows.findIndex((row) => row.item === activeItem);
		this.root.setAttribute("aria-rowcount", String(this.rows.length + 1));
		this.body.style.height = `${this.rows.length * ROW_HEIGHT}px`;
		this.draw();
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

	/** @param {number} index of the row to mark and scroll to; -1 for none */
	mark(index) {
		this.active = index;
		if (index >= 0)
			scrollToShow(this.root, index * ROW_HEIGHT, (index + 2) * ROW_HEIGHT);
		this.draw();
	}

	/** @param {Fn?} fn */
	reveal(fn) {
		if (this.rows[this.active]?.fn !== fn)
			this.mark(this.rows.findIndex((row) => row.fn === fn));
	}

	scrollToMatch() {
		this.root.scrollTop = (this.rows.findIndex((row) => row.isMatch) - 2) * ROW_HEIGHT;
	}

	/** @param {number} index */
	moveTo(index) {
		if (!this.rows.length)
			return;
		this.mark(Math.max(0, Math.min(index, this.rows.length - 1)));
		this.onSelect(this.rows[this.active].fn);
	}

	toggle() {
		const row = this.rows[this.active];

		if (row?.isOpen === undefined)
			return;
		this.listing.toggle?.(row);
		this.list();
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

		if (indexAt(event) < 0)
			return;
		this.moveTo(indexAt(event));
		if (isOnArrow || event.detail === 2)
			this.toggle();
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
			...this.listing.toggle && {
				ArrowRight: () => (isOpen ? this.moveTo(this.active + 1) : this.toggle()),
				ArrowLeft: () => (isOpen ? this.toggle() : this.moveToParent()),
				Enter: () => this.toggle(),
			},
		});
	}
}
