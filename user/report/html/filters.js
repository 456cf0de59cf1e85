// Charge, hide and focus: their buttons, and the list of what is applied. The list has a line of
// its own even when it is empty, so that no press moves a button from under the pointer.

/** @type {Record<string, Omit<Filter, "fn">>} by the id of the button */
const ACTIONS = {
	charge: { action: "charge", isLibrary: false },
	"charge-library": { action: "charge", isLibrary: true },
	hide: { action: "hide", isLibrary: false },
	focus: { action: "focus", isLibrary: false },
};

/** @param {Filter} filter @returns {string} its key in ACTIONS */
function actionOf({ action, isLibrary }) {
	return isLibrary ? `${action}-library` : action;
}

/** @param {Filter[]} filters @param {string} action @param {Fn?} fn */
function findFilter(filters, action, fn) {
	return filters.find((filter) => actionOf(filter) === action && fn && filterCovers(filter, fn));
}

class Filters {
	/** @param {GoTo} go */
	constructor(go) {
		this.go = go;
		/** @type {Filter[]} */
		this.applied = [];
		/** @type {Fn?} */
		this.fn = null;
		for (const action of Object.keys(ACTIONS))
			byId(action).addEventListener("click", () => this.toggle(action));
		byId("undo").addEventListener("click", () => this.undoLast());
		byId("clear").addEventListener("click", () => this.undo(this.applied));
		this.list();
	}

	/** @param {string} action */
	toggle(action) {
		const applied = findFilter(this.applied, action, this.fn);

		if (applied)
			this.undo([applied]);
		else if (this.fn)
			this.go({ filters: [...this.applied, { ...ACTIONS[action], fn: this.fn }] });
	}

	/** @param {Filter[]} undone */
	undo(undone) {
		if (byId("filters").contains(document.activeElement))
			byId("undo").focus();
		if (undone.length)
			this.go({ filters: this.applied.filter((filter) => !undone.includes(filter)) });
	}

	undoLast() {
		this.undo(this.applied.slice(-1));
	}

	/** @param {Filter} filter */
	chip(filter) {
		const { action, fn, isLibrary } = filter;
		const name = isLibrary ? fn.moduleName || "[unknown]" : fn.name;
		const label = element("span", { title: name });

		// With × first, the next chip's comes to where this one's was.
		return element("li", {}, [
			button("×", () => this.undo([filter]), { "aria-label": `Undo ${action} ${name}`, title: "Undo" }),
			element("b", {}, [action]),
			isLibrary ? setFitted(label, (columns) => shortenMiddle(name, columns)) : setName(label, fn),
		]);
	}

	list() {
		const { filters, by } = EMBEDDED.settings;
		const fixed = visible([filters, by && `--by ${by}`].filter(Boolean).join(" "));

		fill(byId("filters"), [
			fixed && element("li", { class: "fixed", title: "The page was written so, and cannot undo it" }, [
				element("b", {}, ["written with"]), element("code", {}, [fixed]),
			]),
			...this.applied.map((filter) => this.chip(filter)),
			!fixed && !this.applied.length &&
				element("li", { class: "hint" }, ["Nothing is charged, hidden or in focus."]),
		]);
		fitNames(byId("filters"));
		for (const id of ["undo", "clear"])
			byId(id).setAttribute("aria-disabled", String(!this.applied.length));
	}

	/** @param {Filter[]} applied @param {Fn?} fn what the buttons act on; null where they cannot */
	show(applied, fn) {
		const hasGrown = applied.length > this.applied.length;

		if (applied !== this.applied) {
			this.applied = applied;
			this.list();
		}
		if (hasGrown)
			byId("filters").scrollLeft = byId("filters").scrollWidth;
		this.fn = fn;
		byId("actions").hidden = !fn;
		for (const action of Object.keys(ACTIONS))
			byId(action).setAttribute("aria-pressed", String(findFilter(applied, action, fn) !== undefined));
	}
}
