// How an address names a function or a call path: in a few characters, however long the names or
// deep the path, and so that it finds nothing rather than something else in another profile.

/** @typedef {{fn: Fn, parent?: Step | null}} Step The end of a path. */

const LONGEST_WORD = 32;

/**
 * Eight letters and digits, from two multiplicative hashes.
 * @param {string} text
 */
function digest(text) {
	let [high, low] = [0x811c9dc5, 0x9e3779b9];

	for (let i = 0; i < text.length; i++) {
		high = Math.imul(high ^ text.charCodeAt(i), 0x01000193);
		low = Math.imul(low ^ low >>> 15 ^ text.charCodeAt(i), 0x85ebca6b);
	}
	return (((high >>> 12) * 2 ** 32 + (low >>> 0)) % 36 ** 8).toString(36).padStart(8, "0");
}

/**
 * Numbers the words that come again.
 * @param {string[]} words
 */
function distinct(words) {
	/** @type {Map<string, number>} */
	const counts = new Map();

	return words.map((word) => {
		const count = (counts.get(word) ?? 0) + 1;

		counts.set(word, count);
		return count > 1 ? `${word}*${count}` : word;
	});
}

class References {
	/** @param {Fn[]} fns with the keys */
	constructor(fns) {
		this.fns = fns;
		/** @type {Map<Fn, string>} filled at the first need, so that the page opens without it */
		this.tags = new Map();
		/** @type {Map<string, Fn>} */
		this.byTag = new Map();
		/** @type {WeakMap<Step, string>} */
		this.paths = new WeakMap();
	}

	/** A function's tag is its name if that is one short word that no other has; else a digest. */
	index() {
		if (this.tags.size)
			return;
		/** @type {Map<string, number>} */
		const counts = new Map();

		for (const { name, owner } of this.fns)
			counts.set(name, (counts.get(name) ?? 0) + Number(!owner));
		distinct(this.fns.map(({ name, owner, moduleName, address }) => {
			if (owner || counts.get(name) !== 1)
				return digest([name, owner?.name, moduleName, address].join("\0"));
			return name.length <= LONGEST_WORD && /^\w+$/.test(name) ? name : digest(name);
		})).forEach((tag, i) => {
			this.tags.set(this.fns[i], tag);
			this.byTag.set(tag, this.fns[i]);
		});
	}

	/** @param {Fn} fn */
	tagOf(fn) {
		this.index();
		return this.tags.get(fn) ?? "";
	}

	/**
	 * `parse`, or `push_back-0k3f9a1x`.
	 * @param {Fn} fn
	 */
	of(fn) {
		const tag = this.tagOf(fn);

		return tag === fn.name ? tag :
			`${methodOf(fn.plainName ?? fn.name).replace(/\W/g, "").slice(0, LONGEST_WORD)}-${tag}`;
	}

	/** @param {string} text */
	find(text) {
		this.index();
		const fn = this.byTag.get(text.slice(text.indexOf("-") + 1));

		return fn && this.of(fn) === text ? fn : null;
	}

	/**
	 * A digest of all the functions on the path.
	 * @param {Step} end
	 */
	pathTo(end) {
		const unknown = [];
		/** @type {Step | null | undefined} */
		let step = end;

		for (; step && !this.paths.has(step); step = step.parent)
			unknown.push(step);
		let path = (step && this.paths.get(step)) ?? "";

		for (const next of unknown.reverse())
			this.paths.set(next, (path = digest(`${path} ${this.tagOf(next.fn)}`)));
		return path;
	}

	/** @param {Call} call */
	ofCall(call) {
		return `${this.of(call.fn)}.${this.pathTo(call)}`;
	}

	/** @param {string} text @param {Tree} tree */
	findCall(text, tree) {
		const fn = this.find(text.split(".", 1)[0]);

		return tree.find((call) => call.fn === fn && call.total && this.ofCall(call) === text);
	}
}
