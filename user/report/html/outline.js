// The rows of the table's three views: functions, top-down and bottom-up.

/** At first, the top-down tree is open along the paths that hold this share. */
const OPEN_SHARE = 0.1;
/** More keys would push the other functions out of view. */
const OPEN_KEYS = 70;

/**
 * @param {{fn: Fn}[]} items @param {Column[]} columns @param {Term} sortedBy
 * @returns {Listing}
 */
function flatListing(items, columns, sortedBy) {
	const rows = (/** @type {Order} */ order) =>
		[...items].sort(order).map((item) => ({ fn: item.fn, item }));

	return { columns, sortedBy: capitalised(sortedBy.name), rows };
}

/**
 * @template {{fn: Fn}} Item
 * @param {object} outline
 * @param {Item[]} outline.roots
 * @param {(item: Item) => boolean} outline.isBranch
 * @param {(item: Item) => Item[]} outline.childrenOf
 * @param {(item: Item) => boolean} outline.startsOpen
 * @param {Matcher?} matches
 * @returns {Pick<Listing, "rows" | "isTree">}
 */
function outlineRows({ roots, isBranch, childrenOf, startsOpen }, matches) {
	/** @type {Listing["rows"]} */
	const rows = (order, wasOpened) => {
		/** @type {Row[]} */
		const listed = [];
		/** @type {[Item, number][]} */
		const pending = [];
		/** @param {Item[]} items @param {number} level */
		const add = (items, level) => {
			for (const item of [...items].sort(order).reverse())
				pending.push([item, level]);
		};

		add(roots, 1);
		for (let next; (next = pending.pop());) {
			const [item, level] = next;
			const isOpen = isBranch(item) ? wasOpened(item) ?? startsOpen(item) : undefined;

			listed.push({ fn: item.fn, item, level, isOpen, isMatch: matches?.(item.fn) });
			if (isOpen)
				add(childrenOf(item), level + 1);
		}
		return listed;
	};

	return { rows, isTree: true };
}

/**
 * The measured functions, each over its keys. A search keeps a function whose key matches.
 * @param {Fn[]} fns @param {Column[]} columns @param {Matcher?} matches
 * @returns {Listing}
 */
function measuredListing(fns, columns, matches) {
	/** @typedef {{fn: Fn, measured: Measured, keys: Item[]}} Item */
	/** @type {(fn: Fn) => Item} */
	const itemOf = (fn) => ({
		fn,
		measured: /** @type {Measured} */ (fn.measured),
		keys: (fn.keys ?? []).filter((key) => !matches || matches(fn) || matches(key)).map(itemOf),
	});
	const items = fns.map(itemOf).filter(({ fn, measured, keys }) => (matches ?
		matches(fn) || keys.length :
		measured.calls || measured.estimate || measured.missing_probes || measured.filtered));
	const listing = flatListing(items, columns, COLUMNS.total);

	return !items.some(({ keys }) => keys.length) ? listing : {
		...listing,
		...outlineRows({
			roots: items,
			isBranch: ({ keys }) => keys.length > 0,
			childrenOf: ({ keys }) => keys,
			startsOpen: ({ keys }) => Boolean(matches) || items.length === 1 || keys.length <= OPEN_KEYS,
		}, matches),
	};
}

/**
 * A search keeps the paths that lead to a match, and all that a match calls.
 * @param {Tree} tree @param {Scale} scale @param {Matcher?} matches
 * @returns {Listing}
 */
function topDownListing(tree, scale, matches) {
	const found = matches && searchTree(tree, matches);
	const isBelowMatch = new Uint8Array(tree.length);
	/** @param {Call} parent */
	const childrenOf = (parent) => parent.children.filter((call) =>
		!found || isBelowMatch[call.index] || found.isWithin(call.index, call.end));

	for (const { parent, index } of found ? tree : []) {
		if (parent && (isBelowMatch[parent.index] || found?.isWithin(index, index + 1)))
			isBelowMatch[index] = 1;
	}
	return {
		columns: costColumns(scale, true),
		sortedBy: titleOf("total"),
		...outlineRows({
			roots: childrenOf(tree[0]),
			isBranch: (call) => call.children.length > 0,
			childrenOf,
			startsOpen: (call) => (found ? found.isWithin(call.index + 1, call.end) :
				call.total > OPEN_SHARE * scale.whole),
		}, matches),
	};
}

/**
 * @typedef {object} Caller The part of one function's self cost that came through a caller.
 * @property {Fn} fn
 * @property {Fn} spender
 * @property {Caller?} parent the row above it
 * @property {number} self
 * @property {{at: Call, self: number}[]} parts
 * @property {Caller[]} [callers] once it was opened
 */

/** @param {Caller["parts"]} parts @param {Caller?} parent */
function groupCallers(parts, parent) {
	/** @type {Map<Fn, Caller>} */
	const callers = new Map();

	for (const part of parts) {
		const { fn } = part.at;
		const caller = callers.get(fn) ?? { fn, spender: parent?.spender ?? fn, parent, self: 0, parts: [] };

		caller.self += part.self;
		caller.parts.push(part);
		callers.set(fn, caller);
	}
	return [...callers.values()];
}

/**
 * Callers are found when a row opens: all of them would take the square of a stack's depth.
 * @param {Tree} tree @param {Scale} scale @param {Matcher?} matches
 * @returns {Listing}
 */
function bottomUpListing(tree, scale, matches) {
	const spenders = tree.filter((call) => call.self && (!matches || matches(call.fn)));
	const meaning = `${ownCost(scale).meaning}; under a function, the part that came through each caller`;
	const self = figureColumn({ ...ownCost(scale), meaning }, scale.metric,
		(caller) => treeFigure(caller.spender, caller.self, scale), scale.whole);
	/** @param {Caller} caller */
	const partsAbove = (caller) => caller.parts.flatMap((part) =>
		(part.at.parent?.parent ? [{ at: part.at.parent, self: part.self }] : []));

	return {
		columns: withNames([self], NAME_EM.tree, scale.isSampled),
		sortedBy: self.title,
		...outlineRows({
			roots: groupCallers(spenders.map((at) => ({ at, self: at.self })), null),
			isBranch: (caller) => caller.parts.some((part) => part.at.depth > 1),
			childrenOf: (caller) =>
				(caller.callers ??= groupCallers(partsAbove(caller), caller)),
			startsOpen: () => false,
		}, matches),
	};
}
