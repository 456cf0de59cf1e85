// The flame graph, with callers on top. Only the frames in view have elements.

const FRAME_HEIGHT = 20;
const SPARE_LEVELS = 3;
/** In pixels. Narrower frames are drawn as one block. */
const NARROWEST_FRAME = 3;
const NARROWEST_LABEL = 28;
/** In characters. The module gives way where it would leave a name less. */
const STATUS_NAME = 24;
const TRUNK_SHARE = 0.9;

class Flame {
	/** @param {HTMLElement} root @param {Go} go */
	constructor(root, go) {
		this.root = root;
		this.go = go;
		this.frames = element("div", { role: "none" });
		/** @type {Tree} */
		this.tree = emptyTree();
		/** @type {Scale} */
		this.scale = { metric: "", isSampled: false, isCharged: false, whole: 0 };
		this.zoomed = this.tree[0];
		this.active = this.tree[0];
		/** @type {Found?} */
		this.found = null;
		/** @type {Fn?} */
		this.chosen = null;
		document.body.style.setProperty("--frame", `${FRAME_HEIGHT}px`);
		root.append(this.frames);
		root.addEventListener("scroll", () => this.draw());
		root.addEventListener("keydown", (event) => this.press(event));
		root.addEventListener("click", (event) => this.zoom(this.tree[indexAt(event)]));
		root.addEventListener("mouseover", (event) => this.tell(this.tree[indexAt(event)]));
		root.addEventListener("mouseleave", () => this.tell(this.active));
		byId("zoom-out").addEventListener("click", () => this.zoom(this.tree[0]));
		byId("enlarge").addEventListener("click", () =>
			go({ isLarge: byId("enlarge").getAttribute("aria-pressed") !== "true" }));
		new ResizeObserver(() => this.draw()).observe(root);
	}

	/** @param {Tree} tree @param {Scale} scale @param {ViewState} state @param {Found?} found */
	show(tree, scale, { zoom, selected, isLarge }, found) {
		if (tree !== this.tree) {
			const deepest = tree.reduce((most, call) => Math.max(most, call.total && call.depth), 0);

			this.frames.style.height = `${(deepest + 1) * FRAME_HEIGHT}px`;
			this.active = followPath(this.active, tree) ?? tree[0];
		}
		this.tree = tree;
		this.scale = scale;
		this.zoomed = zoom ?? tree[0];
		this.chosen = selected?.owner ?? selected;
		this.found = found;
		if (!this.isShown(this.active))
			this.active = this.zoomed;
		this.root.classList.toggle("searching", found !== null);
		byId("flame-panel").classList.toggle("large", isLarge);
		byId("enlarge").setAttribute("aria-pressed", String(isLarge));
		this.draw();
		this.tell(this.active);
	}

	/** Scrolls past the callers of the zoomed frame, or of nearly all paths, if they fill the view. */
	scrollToZoom() {
		let fork = this.zoomed;

		while (!this.zoomed.parent && fork.children[0]?.total > TRUNK_SHARE * this.scale.whole)
			fork = fork.children[0];
		const isDeep = fork.depth * FRAME_HEIGHT > this.root.clientHeight / 2;

		this.root.scrollTop = isDeep ? (fork.depth - SPARE_LEVELS) * FRAME_HEIGHT : 0;
		this.active = isDeep ? fork : this.zoomed;
		this.draw();
		this.tell(this.active);
	}

	/** @param {Call} call */
	figuresOf({ fn, total }) {
		const { metric, whole } = this.scale;

		return `${showFigure(treeFigure(fn, total, this.scale), metric)}` +
			`${isTime(metric) ? "" : ` ${visible(metric)}`}, ${showShare(total, whole)}`;
	}

	/** @param {Call} call what follows its name */
	describe(call) {
		return `${call.fn.moduleName && ` in ${call.fn.moduleName}`}: ${this.figuresOf(call)}`;
	}

	/** @param {Call} call */
	tell(call = this.active) {
		const endings = [this.describe(call), `: ${this.figuresOf(call)}`];

		setFitted(byId("flame-status"), (columns) => {
			const isTight = columns - endings[0].length < Math.min(call.fn.name.length, STATUS_NAME);
			const ending = endings[Number(isTight)];

			return this.tree[0].total ? shortenFunction(call.fn, columns - ending.length) + ending : "";
		});
		fitNames(/** @type {Element} */ (byId("flame-status").parentElement));
	}

	/** @param {Call} call @param {number} start @param {number} total */
	place(call, start, total) {
		const { zoomed } = this;
		const isAbove = call.depth <= zoomed.depth;
		const left = isAbove ? 0 : (start - zoomed.start) / zoomed.total;
		const width = isAbove ? 1 : total / zoomed.total;

		return `top:${call.depth * FRAME_HEIGHT}px;left:${100 * left}%;width:${100 * width}%;`;
	}

	/** @param {Call} call @param {number} pixel the value that one stands for */
	drawFrame(call, pixel) {
		const isMatch = this.found?.isWithin(call.index, call.index + 1);
		const description = call.fn.name + this.describe(call);
		const kind = isMatch ? "match" : call.depth < this.zoomed.depth ? "above" : "";
		const frame = element("div", {
			role: "treeitem",
			id: `frame-${call.index}`,
			class: call.fn === this.chosen ? `${kind} chosen` : kind,
			style: this.place(call, call.start, call.total) + call.fn.colour,
			title: description,
			"data-index": call.index,
			"aria-label": description,
			"aria-level": call.depth + 1,
			"aria-expanded": call.children[0]?.total ? true : null,
			"aria-selected": call === this.active,
		});

		return call.total >= NARROWEST_LABEL * pixel ? setName(frame, call.fn) : frame;
	}

	/**
	 * The callees from `first` on, as one block. A click on it zooms in on the first.
	 * @param {Call} parent @param {number} first
	 */
	drawNarrow(parent, first) {
		const call = parent.children[first];
		const total = parent.start + parent.total - parent.self - call.start;
		const isMatch = this.found?.isWithin(call.index, parent.end);

		return element("div", {
			class: isMatch ? "narrow match" : "narrow",
			style: this.place(call, call.start, total) + call.fn.colour,
			title: `${counted(parent.children.length - first, "narrow frame")}: ` +
				showShare(total, this.scale.whole),
			"data-index": call.index,
			"aria-hidden": true,
		});
	}

	draw() {
		const { scrollTop, clientHeight, clientWidth } = this.root;
		const top = scrollTop / FRAME_HEIGHT - SPARE_LEVELS;
		const bottom = (scrollTop + clientHeight) / FRAME_HEIGHT + SPARE_LEVELS;
		const pixel = this.zoomed.total / clientWidth;
		/** @type {Set<Call>} */
		const calls = new Set();
		const blocks = [];

		for (let call = this.zoomed.parent; call; call = call.parent) {
			if (call.depth >= top && call.depth <= bottom)
				calls.add(call);
		}
		for (let pending = [this.zoomed], call; (call = pending.pop());) {
			if (call.depth >= top)
				calls.add(call);
			for (let i = 0; call.depth < bottom && call.children[i]?.total; i++) {
				if (call.children[i].total >= NARROWEST_FRAME * pixel) {
					pending.push(call.children[i]);
					continue;
				}
				if (call.depth >= top)
					blocks.push(this.drawNarrow(call, i));
				break;
			}
		}
		const frames = [...calls.add(this.active)].sort((left, right) => left.index - right.index);

		fill(this.frames, !this.tree[0].total ? [] :
			[...blocks, ...frames.map((call) => this.drawFrame(call, pixel))]);
		fitNames(this.frames);
		setAttributes(this.root, {
			"aria-activedescendant": this.tree[0].total ? `frame-${this.active.index}` : null,
		});
		byId("zoom-out").setAttribute("aria-disabled", String(!this.zoomed.parent));
	}

	/** @param {Call | null | undefined} call @param {boolean} zooms */
	moveTo(call, zooms = false) {
		if (!call)
			return;
		this.active = call;
		scrollToShow(this.root, call.depth * FRAME_HEIGHT, (call.depth + 1) * FRAME_HEIGHT);
		this.go({
			...call.parent && { selected: call.fn, row: null },
			...zooms && { zoom: call.parent && call },
		}, zooms ? undefined : "frames");
	}

	/** @param {Call | undefined} call */
	zoom(call) {
		this.moveTo(call, true);
	}

	/** @param {Call} call whether it is in the picture at this zoom */
	isShown(call) {
		const { index, end } = this.zoomed;

		return call.total > 0 && (call.index < index ? call.end >= end : call.index < end);
	}

	/** @param {number} step -1 for the next frame to the left on the same level, 1 to the right */
	neighbour(step) {
		for (let i = this.active.index + step, call; (call = this.tree[i]); i += step) {
			if (call.depth === this.active.depth && this.isShown(call))
				return call;
		}
		return null;
	}

	/** @param {Call} parent */
	firstCallee(parent) {
		return parent.children.find((call) => this.isShown(call));
	}

	/** The end of the widest path from the active frame. */
	innermost() {
		let call = this.active;

		for (let next; (next = this.firstCallee(call));)
			call = next;
		return call;
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		dispatchKey(event, {
			ArrowUp: () => this.moveTo(this.active.parent),
			ArrowDown: () => this.moveTo(this.firstCallee(this.active)),
			ArrowLeft: () => this.moveTo(this.neighbour(-1)),
			ArrowRight: () => this.moveTo(this.neighbour(1)),
			Home: () => this.moveTo(this.tree[0]),
			End: () => this.moveTo(this.innermost()),
			Enter: () => this.zoom(this.active),
			Escape: () => this.go({ zoom: null }),
		});
	}
}
