// Long names, fitted to the room that they have. As in the terminal, a name loses its template
// arguments, its parameters and its outer scopes before its method, with ".." for what is left out.

const GAP = "..";
/** No element has room for more characters. */
const WIDEST_NAME = 320;
/** The brackets of an operator or an arrow pair with nothing. */
const NAME_TOKEN =
	/operator\b(?:\(\)|\[\]|[-+*/%^&|~!=<>,]+| [\w: ]+)?|->|[\w$~\x80-\uffff]+|[<>()[\]{}]/g;
const FOLLOWS_NAME = /([^ :.,(<&*]|operator[^\w(]+).$|::<$/;
/** The first arguments mostly tell instantiations and overloads apart, so they go last. */
const KEPT_ARGUMENTS = [64, 32, 16, 8, 0];
/** What compilers add to the name of the function that a closure or a clone was made of. */
const GENERATED = /^(\d+|(func|gowrap|deferwrap|\$_)\d+|isra|constprop|part|cold|abi0|_FUN|__invoke)$/;

/** @type {WeakMap<Element, (columns: number) => string>} */
const fitters = new WeakMap();
/** @type {Map<string, string[]>} for each name that has been too long */
const knownForms = new Map();

/** @param {string} text @param {number} columns */
function shortenMiddle(text, columns) {
	if (text.length <= columns)
		return text;
	const room = Math.max(columns - GAP.length, 1);
	// Of a few characters, those at the start say more.
	const atEnd = room < 6 ? 0 : Math.floor(room / 2);
	const [head, tail] = [text.slice(0, room - atEnd), text.slice(text.length - atEnd)];

	return head.replace(/[\ud800-\udbff]$/, "") + GAP + tail.replace(/^[\udc00-\udfff]/, "");
}

/**
 * Brackets that follow no name are part of one: Rust's `<T as Trait>::f`, Go's `main.(*T).f`.
 * @param {string} name @param {number} at
 */
function followsName(name, at) {
	return FOLLOWS_NAME.test(name.slice(Math.max(at - 12, 0), at + 1)) && !name.startsWith("<impl ", at);
}

/**
 * @param {string} name @param {string} brackets @param {number} kept characters at the start of each
 */
function emptyBrackets(name, [opening, closing], kept) {
	let [result, copied, start, depth] = ["", 0, 0, 0];

	for (const { 0: token, index = 0 } of name.matchAll(NAME_TOKEN)) {
		if (token === opening && (depth || followsName(name, index))) {
			start = depth++ ? start : index + 1;
		} else if (token === closing && depth && !--depth && index - start > kept + GAP.length) {
			result += name.slice(copied, start) + name.slice(start, start + kept).replace(/\W+$/, "") + GAP;
			copied = index;
		}
	}
	return result + name.slice(copied);
}

/**
 * Where the innermost scope that the programmer named starts and ends.
 * @param {string} name
 */
function findMethod(name) {
	// A script's function is followed by its file.
	const [head] = name.split(/[ :]\/| \w+:(?!:)/, 1);
	let [start, end, depth] = [0, head.length, 0];

	for (const { 0: token, index = 0 } of head.matchAll(NAME_TOKEN)) {
		const before = head.slice(Math.max(index - 6, 0), index);
		const isLambdas = token === "operator()" && /(\}|[)>]|\$_\d+)::$/.test(before) &&
			/lambda|\$_/.test(head.slice(end, index));
		// After a space comes a qualifier, unless what went before was the return type.
		const startsScope = /^$|[:./*+]$/.test(before) ||
			(before.endsWith(" ") && /[<(]/.test(head[index + token.length] ?? ""));

		if ("<([{".includes(token))
			depth++;
		else if (">)]}".includes(token))
			depth = Math.max(depth - 1, 0);
		else if (!depth && startsScope && !isLambdas && !GENERATED.test(token) && token !== "->")
			[start, end] = [index, index + token.length];
	}
	return { start, end };
}

/**
 * Ever shorter forms of a name, each with all of its method.
 * @param {string} name
 */
function* shortForms(name) {
	let text = name;

	for (const brackets of ["<>", "[]", "()"]) {
		const fuller = text;

		for (const kept of fuller.includes(brackets[0]) ? KEPT_ARGUMENTS : [])
			yield (text = emptyBrackets(fuller, brackets, kept));
	}
	yield (text = text.split(" [clone ", 1)[0]);
	// Rust's `<a::Type as b::Trait>` becomes `<..Type as ..Trait>`, and then `<..Type..>`.
	yield (text = text.replace(/^<.*>(?=::[^<])/, (type) => type.replace(/\b(\w+::)+/g, GAP)));
	yield (text = text.replace(/^(<[^ ]*) as [^:]*>(?=::)/, `$1${GAP}>`));
	const { start, end } = findMethod(text);
	const nearest = Math.max(start - WIDEST_NAME, 0);
	const scopes = [...text.slice(nearest, start).matchAll(/::|[/ ]|(?<!\.)\.(?!\.)/g)]
		.map(({ 0: mark, index = 0 }) => nearest + index + mark.length).filter((at) => at < start);
	/** @type {(from: number, to: number) => string} */
	const piece = (from, to) => (from ? GAP : "") + text.slice(from, to) + (to < text.length ? GAP : "");

	for (const scope of scopes)
		yield piece(scope, text.length);
	// A class says more than emptied parameters, but less than the mark of a closure.
	if (start && !/::|\.\w/.test(text.slice(end)))
		yield piece(scopes.at(-1) ?? 0, end);
	yield piece(start, text.length);
	yield piece(start, end);
}

/** @param {string} name */
function methodOf(name) {
	const { start, end } = findMethod(name);

	return name.slice(start, end);
}

/** @param {string} name @param {number} columns */
function shortenName(name, columns) {
	const address = /\+0x[0-9a-f]+$/.exec(name.slice(-20))?.[0];

	if (name.length <= columns)
		return name;
	if (address) {
		const kept = columns - address.length - GAP.length;

		return kept < 0 ? shortenMiddle(address.slice(1), columns) : name.slice(0, kept) + GAP + address;
	}
	const forms = knownForms.get(name) ?? [...new Set(shortForms(name))]
		.filter((form) => form.length <= WIDEST_NAME).concat(methodOf(name));

	knownForms.set(name, forms);
	return forms.find((form) => form.length <= columns) ?? shortenMiddle(forms[forms.length - 1], columns);
}

/**
 * A line of a function keeps its number, and as much of its file as leaves room for the method.
 * @param {Fn} fn @param {number} columns @param {string} mark what follows the name, if it fits
 */
function shortenFunction(fn, columns, mark = fn.isInlined ? INLINED_MARK : "") {
	const { name, plainName = name, place, owner } = fn;
	const whole = place ? `${mark} at ${place}` : mark;

	if (owner)
		return shortenMiddle(name, columns);
	if (!whole || plainName.length + whole.length <= columns)
		return shortenName(plainName, columns - whole.length) + whole;
	const least = Math.min(plainName.length, methodOf(plainName).length + 2 * GAP.length);
	const endings = !place ? [mark, ""] : [
		`${mark} at ${fileName(place)}`, ` at ${fileName(place)}`, place.slice(place.lastIndexOf(":")),
	];
	const ending = endings.find(({ length }) => least + length <= columns) ?? endings[endings.length - 1];

	// A number that was cut would pass for another line's.
	if (columns - ending.length <= GAP.length)
		return ending.length <= columns ? ending : "";
	return shortenName(plainName, columns - ending.length) + ending;
}

/**
 * Gives an element a text that `fitNames()` can shorten.
 * @param {HTMLElement} target @param {(columns: number) => string} fit
 */
function setFitted(target, fit) {
	fitters.set(target, fit);
	target.classList.add("name");
	target.textContent = fit(WIDEST_NAME);
	return target;
}

/** @param {HTMLElement} target @param {Fn} fn @param {string} [mark] */
function setName(target, fn, mark) {
	target.title ||= fn.name;
	return setFitted(target, (columns) => shortenFunction(fn, columns, mark));
}

/**
 * Shortens the names that overflow their elements. All are measured before any is changed, so that
 * a round takes one layout. Later rounds are for characters of unequal width.
 * @param {Element} root
 */
function fitNames(root) {
	let names = [...root.querySelectorAll(".name")].filter((name) => fitters.has(name));

	for (let round = 0; round < 4 && names.length; round++) {
		names = names.filter((name) => name.scrollWidth > name.clientWidth);
		const rooms = names.map(({ textContent, clientWidth, scrollWidth }) =>
			Math.floor((textContent ?? "").length * clientWidth / scrollWidth));

		names.forEach((name, i) => {
			name.textContent = fitters.get(name)?.(rooms[i]) ?? "";
		});
	}
}

/**
 * For after a change of the window's size, which may have made room.
 * @param {Element} root
 */
function refitNames(root) {
	for (const name of root.querySelectorAll(".name")) {
		if (fitters.has(name))
			name.textContent = fitters.get(name)?.(WIDEST_NAME) ?? "";
	}
	fitNames(root);
}
