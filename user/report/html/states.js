// Where wall time went: on the CPU and in waits, by reason and by the program's own functions.

const MOST_STATES = 5;
const MOST_WAITERS = 2;
const LEAST_STATE_SHARE = 0.005;
const RUNNING = "on the CPU";

/**
 * Each state, longest first, with the innermost function of the highest origin on each of its paths.
 * @param {Tree} tree
 */
function sumStates(tree) {
	/** @type {Map<string, {name: string, total: number, owners: Map<Fn, number>}>} */
	const states = new Map();
	const owners = [WHOLE];

	for (const { fn, parent, index, self } of tree) {
		const above = owners[parent?.index ?? 0];
		const owner = fn.isWait || (above.origin ?? 0) > (fn.origin ?? 0) ? above : fn;
		const name = fn.isWait ? fn.plainName ?? fn.name : RUNNING;
		const state = states.get(name) ?? { name, total: 0, owners: new Map() };

		owners[index] = owner;
		state.total += self;
		state.owners.set(owner, (state.owners.get(owner) ?? 0) + self);
		states.set(name, state);
	}
	return [...states.values()].sort((left, right) => right.total - left.total);
}

/** @param {Shown} shown @param {(fn: Fn) => void} onSelect */
function showStates({ source, tree, scale: { metric, whole }, chargesWaits }, onSelect) {
	const hasWaits = source.isSampled && ["wall-ns", "off-cpu-ns"].includes(metric) && !chargesWaits;
	const all = hasWaits && tree ? sumStates(tree) : [];
	const matters = (/** @type {number} */ value) => value > LEAST_STATE_SHARE * whole;
	const states = all.filter(({ total }) => matters(total)).slice(0, MOST_STATES);

	byId("states").hidden = !states.length;
	fill(byId("states"), states.map(({ name, total, owners }) => element("li", {
		class: name === RUNNING ? null : "waiting",
	}, [
		element("b", { title: showDuration(total) }, [`${showShare(total, whole)} ${name}`]),
		...[...owners].filter(([fn, value]) => fn !== WHOLE && matters(value))
			.sort((left, right) => right[1] - left[1]).slice(0, MOST_WAITERS)
			.map(([fn, value]) => button(fn.name, () => onSelect(fn), {
				class: "link", title: `${fn.name}: ${showShare(value, whole)}`,
			})),
	])));
}
