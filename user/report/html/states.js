// Where wall time went: on the CPU and in waits, by reason and by the program's own functions.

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

/** @param {GoTo} go @param {Shown} shown @param {string[]} expanded */
function showStates(go, { source, tree, scale: { metric, whole }, chargesWaits, idleNs }, expanded) {
	const hasWaits = source.isSampled && ["wall-ns", "off-cpu-ns"].includes(metric);
	const matters = (/** @type {number} */ value) => value > LEAST_STATE_SHARE * whole;
	const states = hasWaits && tree && !chargesWaits ? sumStates(tree) : [];
	const most = expanded.includes("waiters") ? Infinity : MOST_WAITERS;
	const ofWhat = idleNs ? "of the rest " : "";
	let hasMore = false;
	const items = states.filter(({ total }) => matters(total)).map(({ name, total, owners }) => {
		const waiters = [...owners].filter(([fn, value]) => fn.origin !== undefined && matters(value))
			.sort((left, right) => right[1] - left[1]);

		hasMore ||= waiters.length > MOST_WAITERS;
		return element("li", { class: name === RUNNING ? null : "waiting" }, [
			element("b", { title: showDuration(total) }, [`${showShare(total, whole)} ${ofWhat}${name}`]),
			...waiters.slice(0, most).map(([fn, value]) =>
				functionLink(fn, go, { title: `${fn.name}: ${showShare(value, whole)}` })),
		]);
	});

	// The strip keeps its line while it is empty, or a filter would move the page.
	byId("states").hidden = !hasWaits;
	refill(byId("states"), [
		idleNs > 0 && element("li", { class: "waiting" },
			[element("b", {}, [`${showDuration(idleNs)} idle`]), "set aside; --idle shows it"]),
		...items,
		hasMore && element("li", { class: "hint" }, [expandButton("waiters", "More functions", expanded, go)]),
		hasWaits && chargesWaits &&
			element("li", { class: "hint" }, ["A wait that is charged cannot be told from running."]),
	]);
}
