// Call trees, by the rules of user/profile/tree_transform.h. No walk recurses: stacks can be deep.

/**
 * @typedef {{action: "charge" | "hide" | "focus", fn: Fn, isLibrary: boolean}} Filter
 * @typedef {{fn: Fn, self: number, total: number, calls: number}} Cost
 *
 * @typedef {object} Links
 * @property {Call?} parent
 * @property {Call[]} children the greatest first
 * @property {number} depth
 * @property {number} index in the tree
 * @property {number} end the index after its last descendant
 * @property {number} start the sum of all that the flame graph has to its left
 *
 * @typedef {Cost & Links} Call
 * @typedef {Call[]} Tree Depth first. The first call stands for the whole profile.
 */

const MARK = { charge: 1, hide: 2, focus: 4 };
const ALL_TASKS = -1;
/** @type {Fn} */
const WHOLE = {
	name: "all", module: "", moduleName: "", address: null, measured: null,
	colour: "--hue:220;--vivid:0.15;",
};

/** @param {Filter} filter @param {Fn} fn */
function filterCovers(filter, fn) {
	return filter.isLibrary ? filter.fn.module === fn.module : filter.fn === fn;
}

/**
 * Which paths keep their own values, and which are needed for those or for a longer path's.
 * @param {number[][]} paths @param {number[]} marks @param {boolean} focuses @param {number} task
 */
function decidePaths(paths, marks, focuses, task) {
	const met = new Uint8Array(paths.length);
	const isKept = new Uint8Array(paths.length);
	const outermost = new Int32Array(paths.length);

	paths.forEach((path, i) => {
		const parent = path[PATH.parent];

		outermost[i] = parent === null ? path[PATH.frame] : outermost[parent];
		met[i] = marks[path[PATH.frame]] | (parent === null ? 0 : met[parent]);
		if (!(met[i] & MARK.hide) && (!focuses || met[i] & MARK.focus))
			isKept[i] = Number(task === ALL_TASKS || task === path[PATH.task]);
	});
	const isNeeded = isKept.slice();

	for (let i = paths.length; i--;) {
		if (isNeeded[i] && paths[i][PATH.parent] !== null)
			isNeeded[paths[i][PATH.parent]] = 1;
	}
	return { isKept, isNeeded, outermost };
}

/** @param {Fn} fn @param {Call?} parent @param {number} index @returns {Call} */
function newCall(fn, parent, index) {
	const depth = parent ? parent.depth + 1 : 0;

	return { fn, self: 0, total: 0, calls: 0, parent, children: [], depth, index, end: 0, start: 0 };
}

/**
 * Adds the totals up, and puts the calls in their order.
 * @param {Call[]} calls each after its parent
 * @returns {Tree}
 */
function arrange(calls) {
	const tree = [];

	for (let i = calls.length; i--;) {
		const call = calls[i];

		call.total += call.self;
		if (call.parent)
			call.parent.total += call.total;
	}
	for (let pending = [calls[0]], call; (call = pending.pop());) {
		let start = call.start + call.total - call.self;

		call.index = tree.push(call) - 1;
		call.children.sort((left, right) => right.total - left.total);
		for (let i = call.children.length; i--;) {
			start -= call.children[i].total;
			call.children[i].start = start;
			pending.push(call.children[i]);
		}
	}
	for (let i = tree.length; i--;)
		tree[i].end = tree[i].children.at(-1)?.end ?? i + 1;
	return tree;
}

function emptyTree() {
	return arrange([newCall(WHOLE, null, 0)]);
}

/**
 * The call at the end of as much of the same path as another tree has; null for none of it.
 * @param {Call} end @param {Tree} tree
 */
function followPath(end, tree) {
	const path = [];

	for (let call = end; call.parent; call = call.parent)
		path.push(call.fn);
	const found = path.reduceRight((call, fn) =>
		call.children.find((child) => child.fn === fn && child.total) ?? call, tree[0]);

	return found.parent ? found : null;
}

/** @param {Source} source @param {boolean} showsInlined */
function deepestPath({ paths, fns }, showsInlined) {
	const depths = new Int32Array(paths?.paths.length ?? 0);

	paths?.paths.forEach((path, i) => {
		depths[i] = (depths[path[PATH.parent]] ?? 0) + Number(showsInlined || !fns[path[PATH.frame]].isInlined);
	});
	return depths.reduce((most, depth) => Math.max(most, depth), 0);
}

/**
 * Null if the source has no paths with that metric.
 * @param {Source} source @param {string} metric @param {Filter[]} filters @param {number} task
 * @param {boolean} showsInlined else an inlined function's cost is its holder's
 */
function buildTree(source, metric, filters, task, showsInlined = false) {
	if (!source.paths?.metrics.includes(metric))
		return null;
	const { paths, metrics } = source.paths;
	const column = PATH.values + metrics.indexOf(metric);
	const marks = source.fns.map((fn) => filters.reduce(
		(all, filter) => all | (filterCovers(filter, fn) ? MARK[filter.action] : 0),
		fn.isInlined && !showsInlined ? MARK.charge : 0));
	const focuses = filters.some((filter) => filter.action === "focus");
	const { isKept, isNeeded, outermost } = decidePaths(paths, marks, focuses, task);
	const calls = [newCall(WHOLE, null, 0)];
	const owners = new Int32Array(paths.length);
	/** @type {Map<number, Call>[]} for each frame, by the caller's index */
	const known = [];
	/** @param {Call} parent @param {number} frame */
	const callee = (parent, frame) => {
		let call = (known[frame] ??= new Map()).get(parent.index);

		if (!call) {
			call = newCall(source.fns[frame], parent, calls.length);
			known[frame].set(parent.index, call);
			parent.children.push(call);
			calls.push(call);
		}
		return call;
	};

	paths.forEach((path, i) => {
		if (!isNeeded[i])
			return;
		const isRoot = path[PATH.parent] === null;
		const isCharged = marks[path[PATH.frame]] & MARK.charge;
		let owner = calls[isRoot ? 0 : owners[path[PATH.parent]]];

		if (!isCharged)
			owner = callee(owner, path[PATH.frame]);
		owners[i] = owner.index;
		if (!isKept[i])
			return;
		if (!owner.parent) {
			if (!path.slice(PATH.values).some(Boolean))
				return;
			owner = callee(owner, outermost[i]);
		}
		const keepsCalls = !isCharged || isRoot;

		if (keepsCalls && !source.isSampled)
			owner.calls += path[PATH.values];
		if (keepsCalls || metric !== "calls")
			owner.self += path[column];
	});
	return arrange(calls);
}

/**
 * Adds up the calls that have the same key. A total counts a recursion once.
 * @param {Tree} tree @param {(call: Call) => Fn | null | undefined} keyOf
 */
function sumCalls(tree, keyOf) {
	/** @type {Map<Fn, Cost & {end: number}>} */
	const sums = new Map();

	for (const call of tree) {
		const fn = call.parent && keyOf(call);

		if (!fn || fn === tree[0].fn)
			continue;
		let sum = sums.get(fn);

		if (!sum)
			sums.set(fn, (sum = { fn, self: 0, total: 0, calls: 0, end: 0 }));
		sum.self += call.self;
		sum.calls += call.calls;
		if (call.index >= sum.end) {
			sum.total += call.total;
			sum.end = call.end;
		}
	}
	return sums;
}

/**
 * What a search finds in a tree.
 * @param {Tree} tree @param {(fn: Fn) => boolean} matches
 */
function searchTree(tree, matches) {
	const before = new Int32Array(tree.length + 1);
	let total = 0;
	let end = 0;

	for (const call of tree) {
		const isMatch = call.parent !== null && matches(call.fn);

		before[call.index + 1] = before[call.index] + Number(isMatch);
		if (isMatch && call.index >= end) {
			total += call.total;
			end = call.end;
		}
	}
	/** @type {(from: number, to: number) => boolean} whether a call in that range matches */
	const isWithin = (from, to) => before[to] > before[from];

	return { total, isWithin };
}

/** @typedef {ReturnType<typeof searchTree>} Found */

/**
 * For each task, what was spent in the function and its callees.
 * @param {Source} source @param {string} metric @param {Fn} fn
 */
function sumTasks(source, metric, fn) {
	const { paths, metrics, tasks } = /** @type {Paths} */ (source.paths);
	const column = PATH.values + metrics.indexOf(metric);
	const marks = source.fns.map((other) => (other === fn ? MARK.focus : 0));
	const { isKept } = decidePaths(paths, marks, true, ALL_TASKS);
	const sums = tasks.map((task) => ({ task, total: 0 }));

	paths.forEach((path, i) => {
		sums[path[PATH.task]].total += isKept[i] * path[column];
	});
	return sums.filter((sum) => sum.total).sort((left, right) => right.total - left.total);
}
