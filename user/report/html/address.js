// Keeps a page's state in the fragment of its address, and each step in the browser's history.

/**
 * @template State
 * @typedef {object} Field A part of the state, as `name=value` in the fragment.
 * @property {string} name
 * @property {(state: State) => string | string[] | null | undefined | false} write
 *   nothing where the value is the one that the page takes without it
 * @property {(text: string, state: State) => Partial<State> | null | undefined | false} read
 *   nothing if the text is not valid. The state has what the fields before this one gave.
 */

/**
 * @typedef {object} ViewState What the state of every page has.
 * @property {string} search
 * @property {Sort?} sort null for the listing's own order
 * @property {Fn?} selected
 * @property {string?} row the path to the selected row of a tree
 * @property {Branches} branches
 * @property {Call?} zoom
 * @property {boolean} isLarge whether the flame graph takes the table's room
 *
 * @typedef {(changes: Partial<ViewState>, run?: string) => void} Go
 *   Takes a step. Steps of one `run`, such as typing, share an entry of the history.
 */

/** @type {ViewState} */
const FIRST_VIEW = {
	search: "", sort: null, selected: null, row: null, branches: new Map(), zoom: null, isLarge: false,
};
const MOST_BRANCHES = 50;
const MOST_VALUES = 500;
const MOST_IGNORED = 4;
const DIGESTS = /^[0-9a-z]{8}(\.[0-9a-z]{8})*$/;
/** Browsers refuse more than 100 or 200 changes of the history in ten seconds. */
const WRITES = { atOnce: 60, gapMs: 250 };

/**
 * The fields of a `ViewState`. They come after those that decide the tree and the columns.
 * @template {ViewState} State
 * @param {References} references
 * @param {object} page
 * @param {(state: State) => Tree?} page.treeOf
 * @param {(state: State) => Column[]} page.columnsOf
 * @param {(state: State, fn: Fn) => boolean} page.has whether that view can show the function
 * @param {Fn?} page.firstSelected
 * @returns {Field<State>[]}
 */
function viewFields(references, { treeOf, columnsOf, has, firstSelected }) {
	const nameOf = (/** @type {string} */ title) => title.toLowerCase().replace(/\W+/g, "-");
	/** @type {(name: string, isOpen: boolean) => Field<ViewState>} */
	const branchField = (name, isOpen) => ({
		name,
		write: ({ branches }) => [...branches].slice(0, MOST_BRANCHES)
			.filter((branch) => branch[1] === isOpen).map(([path]) => path).join("."),
		read: (text, state) => {
			const branches = new Map(state.branches);

			for (const path of text.split(".", MOST_BRANCHES))
				branches.set(path, isOpen);
			return DIGESTS.test(text) && { branches };
		},
	});

	return /** @type {Field<State>[]} */ (/** @type {Field<ViewState>[]} */ ([{
		name: "search",
		write: ({ search }) => search,
		read: (text) => ({ search: text.replace(/[\r\n]/g, "") }),
	}, {
		name: "sort",
		write: ({ sort }) => sort && nameOf(sort.title) + (sort.isFalling ? "" : ".up"),
		read: (text, /** @type {State} */ state) => {
			const name = text.replace(/\.up$/, "");
			const column = columnsOf(state).find(({ title }) => nameOf(title) === name);

			return column && { sort: { title: column.title, isFalling: name === text } };
		},
	}, {
		name: "select",
		write: ({ selected }) => selected && selected !== firstSelected && references.of(selected),
		read: (text, /** @type {State} */ state) => {
			const selected = references.find(text);

			return selected && has(state, selected) && { selected };
		},
	}, {
		name: "row",
		write: ({ row }) => row,
		read: (row) => DIGESTS.test(row) && { row },
	}, {
		name: "zoom",
		write: ({ zoom }) => zoom && references.ofCall(zoom),
		read: (text, /** @type {State} */ state) => {
			const zoom = references.findCall(text, treeOf(state) ?? []);

			return zoom && { zoom };
		},
	}, {
		name: "graph",
		write: ({ isLarge }) => isLarge && "large",
		read: (text) => text === "large" && { isLarge: true },
	}, branchField("open", true), branchField("closed", false)]));
}

/** @template State */
class Address {
	/**
	 * @param {Field<State>[]} fields @param {State} first what an empty fragment stands for
	 * @param {(state: State) => State} onVisit draws it, and returns the state that it drew
	 */
	constructor(fields, first, onVisit) {
		this.fields = fields;
		this.first = first;
		this.onVisit = onVisit;
		/** The fragment of what is drawn. */
		this.fragment = "";
		/** @type {string | undefined} that of the last step */
		this.run = undefined;
		/** @type {"pushState" | "replaceState" | null} what the history has yet to be told */
		this.pending = null;
		/** When all writes so far would have ended, had they been evenly spaced. */
		this.busyUntilMs = 0;
		this.timer = 0;
		this.notice = element("p", { id: "ignored", role: "status", hidden: "" });
		document.body.append(this.notice);
		addEventListener("popstate", () => this.visit());
	}

	/** Draws what the address says. */
	visit() {
		const pairs = [...new URLSearchParams(location.hash.slice(1))];
		const taken = new Set();
		let state = this.first;

		for (const { name, read } of this.fields) {
			for (const pair of pairs.slice(0, MOST_VALUES).filter(([key]) => key === name)) {
				const changes = read(pair[1], state);

				if (changes) {
					state = { ...state, ...changes };
					taken.add(pair);
				}
			}
		}
		this.pending = null;
		this.endRun();
		this.fragment = this.spell(this.onVisit(state));
		this.tellIgnored(pairs.filter((pair) => !taken.has(pair)));
	}

	/** @param {string[][]} pairs */
	tellIgnored(pairs) {
		const named = pairs.slice(0, MOST_IGNORED).map(([name, value]) =>
			`“${shortenMiddle(visible(value ? `${name}=${value}` : name), 60)}”`);
		const more = pairs.length > named.length ? ` and ${pairs.length - named.length} more` : "";

		this.notice.hidden = !pairs.length;
		fill(this.notice, !pairs.length ? [] : [
			`This report has nothing that matches ${named.join(", ")}${more} in the address, ` +
				"so that was ignored.",
			button("×", () => this.tellIgnored([]), { "aria-label": "Close" }),
		]);
	}

	/** @param {State} state */
	spell(state) {
		return String(new URLSearchParams(this.fields.flatMap(({ name, write }) =>
			[write(state) || []].flat().map((value) => [name, value]))));
	}

	/**
	 * For after each step.
	 * @param {State} state @param {string} [run]
	 */
	record(state, run) {
		const fragment = this.spell(state);

		if (fragment === this.fragment)
			return;
		this.pending = run && run === this.run ? this.pending ?? "replaceState" : "pushState";
		this.fragment = fragment;
		this.run = run;
		this.tellIgnored([]);
		this.write();
	}

	endRun() {
		this.run = undefined;
	}

	write() {
		const { pending, fragment } = this;
		const waitMs = this.busyUntilMs - performance.now() - (WRITES.atOnce - 1) * WRITES.gapMs;

		clearTimeout(this.timer);
		if (!pending)
			return;
		if (waitMs > 0) {
			this.timer = setTimeout(() => this.write(), waitMs);
			return;
		}
		this.busyUntilMs = Math.max(this.busyUntilMs, performance.now()) + WRITES.gapMs;
		this.pending = null;
		try {
			history[pending](null, "", location.href.split("#", 1)[0] + (fragment && `#${fragment}`));
		} catch {
			// A viewer that shows the page in a sandboxed frame may give it no history.
		}
	}
}
