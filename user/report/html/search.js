// Which functions a search finds: those that `--func` would select (see docs/names.md and
// user/report/frame_spec.c), and those that have the text in their name, in any case. A module or a
// glob that selects anything finds no more than that.

/** @typedef {(fn: Fn) => boolean} Matcher */

const CLONE = / ?\[clone |\.(?:isra|constprop|part|cold)\b/;
const NAMELESS = /\+0x[0-9a-f]+$/;

/** @type {WeakMap<Fn, {canonical: string, clone: string, key: string}>} */
const spellings = new WeakMap();

/**
 * The last lone colon outside brackets, or the plus of `libz.so.1+0x3a10`; else -1.
 * @param {string} spec
 */
function findSeparator(spec) {
	let colon = -1;

	for (let at = 0; at < spec.length;) {
		const end = skipPattern(/:+/y, spec, at);
		// Go has `type:.eq.T`. Three colons are a module's and those of `::f`.
		const isLone = end === at + 1 && spec[end] !== "." && !spec.endsWith(GAP, at);

		colon = isLone || end === at + 3 ? at : colon;
		at = end > at ? end : skipPart(spec, at);
	}
	return colon < 0 ? spec.search(/\+0x[^+]*$/i) : colon;
}

/**
 * The return type is all before the last space that is followed by the start of a name.
 * @param {string} text
 */
function withoutReturnType(text) {
	let start = 0;

	for (let at = 0; at < text.length; at = skipPart(text, at)) {
		const next = text[at] === " " ? skipPattern(/[ *&]+/y, text, at) : at;
		const isAnonymous = text.startsWith("(anonymous", next);

		if (next > at && !":~".includes(text[at - 1]) && (isAnonymous || WORD.test(text[next] ?? "")))
			start = next;
		if (skipPattern(/\boperator\b/y, text, next) > next || (text[at] === "(" && !isAnonymous))
			break;
		at = Math.max(at, next - 1);
	}
	// Without a bracket or a scope, two words are more likely two names.
	return /[(<:]/.test(text) ? text.slice(start) : text;
}

/**
 * The qualified name in a mangled one. Only a measured function has its symbol in the profile.
 * @param {string} symbol
 */
function scopesOfSymbol(symbol) {
	const scopes = [];

	for (let at = skipPattern(/_Z(NK?|L)?/y, symbol, 0), end; (end = skipPattern(/\d+/y, symbol, at)) > at;) {
		at = end + Number(symbol.slice(at, end));
		scopes.push(symbol.slice(end, at));
		if (symbol[2] !== "N")
			break;
	}
	return scopes.join("::");
}

/** @param {string} name */
function spell(name) {
	const at = name.search(CLONE);
	const canonical = canonicalName(at < 0 ? name : name.slice(0, at));

	return {
		canonical,
		clone: at < 0 ? "" : name.slice(at).replace(/\[clone|[\] ]/g, ""),
		key: withoutParameters(withoutTemplates(withoutTrait(canonical))),
	};
}

/** @param {Fn} fn */
function spellingOf(fn) {
	const spelling = spellings.get(fn) ?? spell(fn.plainName ?? fn.name);

	spellings.set(fn, spelling);
	return spelling;
}

/**
 * Whether a `*` or a `[` belongs to a name, as in `f(char*)`, `main.(*T).M` or `main.F[int]`.
 * @param {string} text @param {number} at @param {number} depth of brackets
 */
function isLiteral(text, at, depth) {
	const [before, after] = [text.slice(Math.max(at - 4, 0), at), text.slice(at + 1, at + 8)];

	if (text[at] === "[") {
		return depth > 0 || text.indexOf("]", at) < at + 2 ||
			(text.lastIndexOf(".", at) >= 0 && /^(\*|[^\d!^][^-\]][^\]])/.test(after));
	}
	return depth > 0 && (/[\w$>)\]]\**$/.test(before) || /^[*&]*(\)[([]|const|mut)/.test(after) ||
		(/(\[|\.\()$/.test(before) && WORD.test(after[0] ?? "")));
}

/**
 * For each character of a glob, whether it takes a character of a name; null for a `*`.
 * @param {string} text
 * @returns {(((character: string) => boolean) | null)[] | null} null if it has no wildcard
 */
function parseGlob(text) {
	const parts = [];
	let [depth, hasWildcard] = [0, false];

	for (let at = 0; at < text.length; at++) {
		const isWild = text[at] === "?" || ("*[".includes(text[at]) && !isLiteral(text, at, depth));

		hasWildcard ||= isWild;
		if (!isWild) {
			depth += Number("<([".includes(text[at])) - Number(">)]".includes(text[at]));
			const literal = text[at] === "\\" ? text[++at] : text[at];

			parts.push((/** @type {string} */ character) => character === literal);
		} else if (text[at] === "[") {
			const set = text.slice(at + 1, (at = text.indexOf("]", at)));
			const ranges = [...set.replace(/^[!^]/, "").matchAll(/(.)(?:-(.))?/g)];

			parts.push((/** @type {string} */ character) => /^[!^]/.test(set) !==
				ranges.some(([, low, high = low]) => low <= character && character <= high));
		} else {
			parts.push(text[at] === "*" ? null : () => true);
		}
	}
	return hasWildcard ? parts : null;
}

/**
 * Only the last `*` is ever tried again. A regular expression could take exponential time.
 * @param {NonNullable<ReturnType<typeof parseGlob>>} glob @param {string} text
 */
function globCovers(glob, text) {
	let [part, star, resumed] = [0, -1, 0];

	for (let at = 0; at < text.length;) {
		if (glob[part] === null) {
			star = part++;
			resumed = at;
		} else if (glob[part]?.(text[at])) {
			part++;
			at++;
		} else if (star >= 0) {
			part = star + 1;
			at = ++resumed;
		} else {
			return false;
		}
	}
	while (glob[part] === null)
		part++;
	return part === glob.length;
}

/**
 * Each ".." of a name that a table has shortened stands for any text.
 * @param {string} typed
 * @returns {(text: string) => boolean}
 */
function shortenedMatcher(typed) {
	const pieces = typed.split(/\.{2,}/);
	const [first, last] = [pieces[0], pieces[pieces.length - 1]];
	// With a gap outside brackets, the outer scopes may have gone without one.
	const skipsScopes = /(?<![<([ .])\.\.|\.\.(?![>)\].])/.test(typed);

	return (text) => {
		let at = text.indexOf(first);

		while (at > 0 && /[\w$]/.test(text[at - 1]))
			at = text.indexOf(first, at + 1);
		if (pieces.length < 2 || at < 0 || (at > 0 && !skipsScopes))
			return false;
		at += first.length;
		for (const piece of pieces.slice(1, -1)) {
			if ((at = text.indexOf(piece, at)) < 0)
				return false;
			at += piece.length;
		}
		return text.endsWith(last) && at <= text.length - last.length;
	};
}

/** @param {string} typed @returns {Matcher} */
function shortenedFunctions(typed) {
	const covers = shortenedMatcher(typed);

	return ({ name, plainName = name }) => [name, plainName, plainName.split(CLONE, 1)[0]].some(covers);
}

/**
 * A module's path, and its file's name: whole, cut at a dot or a version, and without its `lib`.
 * @param {string} module
 */
function namesOfModule(module) {
	// No file's name is longer.
	const file = fileName(module).slice(0, 255);
	const names = [...file.matchAll(file.startsWith("ld-") ? /[.-]|$/g : /\.|-\d| \(deleted\)$|$/g)]
		.map(({ index }) => file.slice(0, index));

	return [
		module, module.replace(/^\[(.*)\]$/, "$1"),
		...names, ...names.map((name) => name.replace(/^lib/, "")),
	];
}

/** @param {string} typed @param {Fn[]} fns */
function inModule(typed, fns) {
	const modules = [...new Set(fns.map(({ module }) => module))];
	const glob = parseGlob(typed);
	const isShortened = shortenedMatcher(typed);
	const folders = typed.includes("/") && `/${typed.replace(/^(\.\.?\/)+/, "")}`;
	const named = new Set(modules.filter((module) => (folders && module.endsWith(folders)) ||
		namesOfModule(module).some((name) =>
			name === typed || isShortened(name) || (glob && globCovers(glob, name)))));

	return fns.filter(({ module }) => named.has(module));
}

/** @param {string} text @param {(text: string) => string} fold @returns {Matcher} */
function nameMatcher(text, fold) {
	const typed = spell(withoutReturnType(text).replace(/^::|::h[0-9a-f]{16}$|\[\.\.\.\]/g, ""));
	const glob = parseGlob(fold(typed.canonical));
	const literal = fold(typed.canonical.replace(/\\(.)/g, "$1"));

	return (fn) => {
		const { canonical, clone, key } = spellingOf(fn);
		const covers = (/** @type {string} */ form) => glob !== null && globCovers(glob, fold(form));

		if (!clone.includes(typed.clone))
			return false;
		if (!glob)
			return spellingFits(literal, fold(canonical));
		// Else `libc*` would take the functions of libc that have no name.
		if (NAMELESS.test(canonical))
			return text === "*";
		// Parameters are searched only on request: `*Parser*` is not all that takes a Parser.
		return covers(key) || (/[<[]/.test(canonical) && covers(withoutParameters(canonical))) ||
			(literal.includes("(") && (covers(canonical) || covers(withoutTemplates(canonical))));
	};
}

/**
 * The ways to read a spec's NAME. The first that finds a function counts.
 * @param {string} text
 * @returns {Matcher[]}
 */
function readingsOf(text) {
	const glob = parseGlob(text);

	if (/^0x/i.test(text)) {
		const address = text.toLowerCase().replace(/^0x0+(?=.)/, "0x");

		return [(fn) => (glob ? globCovers(glob, NAMELESS.exec(fn.name)?.[0].slice(1) ?? "") :
			fn.address === address)];
	}
	if (/^_[ZR]/.test(text)) {
		return [
			({ measured }) => (glob ? globCovers(glob, measured?.symbol ?? "") : measured?.symbol === text),
			nameMatcher(scopesOfSymbol(text) || text, (same) => same),
		];
	}
	return [
		nameMatcher(text, (same) => same),
		shortenedFunctions(text),
		// Fortran's names have no case.
		nameMatcher(text, (other) => other.toLowerCase()),
	];
}

/**
 * @param {string} query @param {Fn[]} fns all that the result may be asked about
 * @returns {Matcher?} null for an empty search
 */
function matcherFor(query, fns) {
	const spec = query.trim().replace(/^(['"])(.+)\1$/, "$2");

	if (!spec)
		return null;
	const separator = findSeparator(spec);
	const [module, name] = [spec.slice(0, Math.max(separator, 0)), spec.slice(separator + 1)];
	const holding = (/** @type {string} */ part, /** @type {Fn[]} */ among) => {
		const lower = part.toLowerCase();

		return among.filter((fn) => fn.name.toLowerCase().includes(lower));
	};
	let candidates = module ? inModule(module, fns) : fns;
	/** @type {Fn[]} */
	let named = [];

	if (!candidates.length)
		candidates = fns.filter((fn) => fn.moduleName.toLowerCase().includes(module.toLowerCase()));
	for (const reading of readingsOf(name))
		named = named.length ? named : candidates.filter(reading);
	// The colon may also be a shortened name's own, as in `JS:*parse..lexer.js:3:5`.
	if (!named.length && module)
		named = fns.filter(shortenedFunctions(spec));
	const isExact = named.length > 0 && (module !== "" || parseGlob(name) !== null);
	const found = new Set(isExact ? named :
		[...named, ...holding(spec, fns), ...holding(name, module ? candidates : [])]);

	// As for --hide, a word that fits no function may be a module.
	for (const fn of found.size ? [] : inModule(spec, fns))
		found.add(fn);
	return (fn) => found.has(fn);
}
