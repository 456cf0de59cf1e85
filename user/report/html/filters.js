// Charge, hide and focus: their buttons, and the list of what is applied.

/** @type {Record<string, Omit<Filter, "fn">>} by the id of the button */
const ACTIONS = {
	charge: { action: "charge", isLibrary: false },
	"charge-library": { action: "charge", isLibrary: true },
	hide: { action: "hide", isLibrary: false },
	focus: { action: "focus", isLibrary: false },
};

class Filters {
	/** @param {Settings} settings @param {() => void} onChange */
	constructor(settings, onChange) {
		this.onChange = onChange;
		/** What the command applied before it wrote the page. */
		this.fixed = [settings.filters, settings.by && `--by ${settings.by}`]
			.filter(Boolean).join(" ");
		/** @type {Filter[]} */
		this.applied = [];
		/** @type {Fn?} */
		this.fn = null;
		for (const id of Object.keys(ACTIONS))
			byId(id).addEventListener("click", () => this.toggle(id));
		byId("clear").addEventListener("click", () => this.undo(this.applied));
		this.list();
	}

	/** @param {string} id */
	find(id) {
		const { action, isLibrary } = ACTIONS[id];

		return this.applied.find((filter) => filter.action === action &&
			filter.isLibrary === isLibrary && this.fn && filterCovers(filter, this.fn));
	}

	/** @param {string} id */
	toggle(id) {
		const applied = this.find(id);

		if (applied)
			this.undo([applied]);
		else if (this.fn)
			this.change([...this.applied, { ...ACTIONS[id], fn: this.fn }]);
	}

	/** @param {Filter[]} undone */
	undo(undone) {
		const hadFocus = byId("applied").contains(document.activeElement);

		this.change(this.applied.filter((filter) => !undone.includes(filter)));
		if (hadFocus)
			byId(this.applied.length ? "clear" : "search").focus();
	}

	/** @param {Filter[]} applied */
	change(applied) {
		this.applied = applied;
		this.list();
		this.onChange();
	}

	list() {
		const items = this.applied.map((filter) => {
			const name = filter.isLibrary ? filter.fn.moduleName || "[unknown]" : filter.fn.name;

			return element("li", {}, [
				element("b", {}, [filter.action]),
				element("span", { class: "name", title: name }, [name]),
				button("×", () => this.undo([filter]), {
					"aria-label": `Undo ${filter.action} ${name}`, title: "Undo",
				}),
			]);
		});
		const fixed = this.fixed ? element("li", { class: "fixed" }, [
			element("b", {}, ["written with"]),
			element("span", { class: "name" }, [visible(this.fixed)]),
		]) : null;

		fill(byId("filters"), [fixed, ...items]);
		byId("applied").hidden = !fixed && !items.length;
		byId("clear").hidden = !items.length;
	}

	/** @param {Fn?} fn what the buttons act on; null where there are no call paths */
	offer(fn) {
		this.fn = fn;
		byId("actions").hidden = !fn;
		for (const id of Object.keys(ACTIONS))
			byId(id).setAttribute("aria-pressed", String(this.find(id) !== undefined));
	}
}
