// The many spellings of a C++, Rust or Go name, brought to one, by the rules of user/core/spelling.h.

const WORD = /[\w$\x80-\uffff]/;
/** In an operator's name these become control codes, so that the brackets that are left balance. */
const SYNTAX = "<>()[]*";
const OPERATOR = /\boperator\s*(->\*|<=>|<<=|>>=|\(\s*\)|\[\s*\]|->|<<|>>|[<>*]=?)|->/g;
/** What only the compiler cares about. The last is a crate's hash. */
const DECORATION =
	/\(anonymous namespace\)::|\{anonymous\}::|\[abi:\w*\]|(?<=:)(__cxx11|__1)::|\[[0-9a-f]{8,}\]/g;
const DEFAULT_ARGUMENT = /,std::(allocator|char_traits|less|hash|default_delete|equal_to)(?=<)/y;
const QUALIFIERS = /(?:[& ]|const\b|volatile\b)*/y;

/**
 * The index after the match of a sticky pattern at `at`; else `at`.
 * @param {RegExp} pattern @param {string} text @param {number} at
 */
function skipPattern(pattern, text, at) {
	pattern.lastIndex = at;
	return pattern.test(text) ? pattern.lastIndex : at;
}

/**
 * The index after the bracket that closes the one at `start`, or else the text's length.
 * @param {string} text @param {number} start
 */
function skipGroup(text, start) {
	const opening = text[start];
	const closing = ">)]}"["<([{".indexOf(opening)];

	for (let at = start, depth = 0, parentheses = 0; at < text.length; at++) {
		// In parentheses, < and > may be comparisons.
		if (opening === "<" && text[at] === "(")
			parentheses++;
		else if (parentheses)
			parentheses -= Number(text[at] === ")");
		else if (text[at] === opening)
			depth++;
		else if (text[at] === closing && !--depth)
			return at + 1;
	}
	return text.length;
}

/** @param {string} text @param {number} at @returns {number} after the character, or its group */
function skipPart(text, at) {
	return "<([{".includes(text[at]) ? skipGroup(text, at) : at + 1;
}

/**
 * @param {string} text
 * @param {(at: number) => number} endOfDropped `at` itself where the character stays
 */
function dropParts(text, endOfDropped) {
	let [result, copied] = ["", 0];

	for (let at = 0; at < text.length;) {
		const end = endOfDropped(at);

		if (end > at)
			[result, copied] = [result + text.slice(copied, at), end];
		at = Math.max(end, at + 1);
	}
	return result + text.slice(copied);
}

/** @param {string} text */
function dropDefaultArguments(text) {
	return !text.includes(",std::") ? text : dropParts(text, (at) => {
		const bracket = text[at] === "," ? skipPattern(DEFAULT_ARGUMENT, text, at) : at;
		const end = bracket > at ? skipGroup(text, bracket) : at;

		return text[end] === ">" || text[end] === "," ? end : at;
	});
}

/**
 * People write `const char *`; the demangler writes `char const*`.
 * @param {string} text
 */
function moveConstAfterType(text) {
	/** For each open template, whether the type that is being read owes a `const`. */
	const owed = [false];

	return text.replace(/(?<=[(<,])const |[<>()[*&,]/g, (token, at) => {
		const owes = owed.pop() ?? false;

		if (token === "<")
			owed.push(owes, false);
		else if (token !== ">")
			owed.push(token === "const ");
		if (token === "const ")
			return "";
		return owes && token !== "<" ? `${WORD.test(text[at - 1]) ? " " : ""}const${token}` : token;
	});
}

/** @param {string} name */
function canonicalName(name) {
	const encode = (/** @type {string} */ symbol) => symbol.replace(/\s/g, "")
		.replace(/[<>()[\]*]/g, (character) => String.fromCharCode(1 + SYNTAX.indexOf(character)));

	return moveConstAfterType(dropDefaultArguments(name
		.replace(OPERATOR, encode)
		.replace(/\bstd\s*::\s*string\b/g, "std::basic_string<char>")
		.replace(/\s+/g, (spaces, at, text) =>
			(WORD.test(text[at - 1] ?? "") && WORD.test(text[at + spaces.length] ?? "") ? " " : ""))
		.replace(DECORATION, "")
		.replace(/\(void\)/g, "()")
		.replace(/::</g, "<")));
}

/**
 * Rust's `<Type as Trait>::method` and `<Type>::method` as `Type::method`.
 * @param {string} text
 */
function withoutTrait(text) {
	const rest = text[0] === "<" ? skipGroup(text, 0) : 0;
	let end = 1;

	if (!rest || text[rest] !== ":")
		return text;
	while (end < rest - 1 && !/^[ >)\]]as\b/.test(text.slice(end - 1, end + 3)))
		end = skipPart(text, end);
	return text.slice(1, Math.min(end, rest - 1)).trimEnd() + text.slice(rest);
}

/**
 * The index after the template arguments at `at`, which Go has in square brackets; else `at`.
 * @param {string} text @param {number} at
 */
function skipTemplate(text, at) {
	const opens = text[at] === "<" || (text[at] === "[" && text[at + 1] !== "]");

	return opens && at > 0 ? skipGroup(text, at) : at;
}

/**
 * Likewise for parameters and the qualifiers after them. Go's `main.(*T)` has none.
 * @param {string} text @param {number} at
 */
function skipParameters(text, at) {
	return text[at] === "(" && text[at - 1] !== "." ?
		skipPattern(QUALIFIERS, text, skipGroup(text, at)) : at;
}

/** @param {string} canonical */
function withoutTemplates(canonical) {
	return dropParts(canonical, (at) => skipTemplate(canonical, at));
}

/** @param {string} canonical */
function withoutParameters(canonical) {
	let template = 0;

	return dropParts(canonical, (at) => {
		if (at >= template && canonical[at] === "<")
			template = skipGroup(canonical, at);
		return at < template ? at : skipParameters(canonical, at);
	});
}

/**
 * Whether the typed name is the other, less any of its template arguments, its parameters and its
 * qualifiers. Both are canonical.
 * @param {string} typed @param {string} canonical
 */
function spellingFits(typed, canonical) {
	const name = typed[0] === "<" ? canonical : withoutTrait(canonical);
	let [done, at, depth] = [0, 0, 0];

	while (at < name.length) {
		if (typed[done] === name[at]) {
			depth += Number("<(".includes(name[at])) - Number(">)".includes(name[at]));
			done++;
			at++;
			continue;
		}
		const end = Math.max(skipTemplate(name, at), depth ? at : skipParameters(name, at));

		if (end === at) {
			return done === typed.length && name[at - 1] === ")" &&
				skipPattern(QUALIFIERS, name, at) === name.length;
		}
		at = end;
	}
	// The name of a C function does not record its parameters.
	return (name.includes("(") ? done : skipParameters(typed, done)) === typed.length;
}
