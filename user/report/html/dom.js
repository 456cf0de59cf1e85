// Making and finding elements. Text enters the page only as text nodes and attribute values.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {(Node | string | false | null | undefined)[]} Children Only nodes and text count. */

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Null removes an attribute.
 * @param {Element} target @param {Attributes} attributes
 */
function setAttributes(target, attributes) {
	for (const [name, value] of Object.entries(attributes)) {
		if (value === null || value === undefined)
			target.removeAttribute(name);
		else
			target.setAttribute(name, String(value));
	}
}

/**
 * Takes a list, since a call with as many arguments as a profile has names can overflow the stack.
 * @param {HTMLElement} parent @param {Children} children
 */
function fill(parent, children) {
	parent.replaceChildren();
	for (const child of children) {
		if (child)
			parent.append(child);
	}
	return parent;
}

/** @param {string} tag @param {Attributes} attributes @param {Children} children */
function element(tag, attributes = {}, children = []) {
	const made = document.createElement(tag);

	setAttributes(made, attributes);
	return fill(made, children);
}

/** @param {string} text */
function quiet(text) {
	return element("p", { class: "quiet" }, [text]);
}

/** @param {string} name @param {string} value */
function definition(name, value) {
	return element("div", {}, [element("dt", {}, [name]), element("dd", {}, [value])]);
}

/** @param {string} text @param {() => void} act @param {Attributes} attributes */
function button(text, act, attributes = {}) {
	const made = element("button", { type: "button", ...attributes }, [text]);

	made.addEventListener("click", act);
	return made;
}

/** @param {string[]} titles @param {(Node | string)[][]} rows each starts with its heading */
function smallTable(titles, rows) {
	const head = element("tr", {}, titles.map((title) => element("th", { scope: "col" }, [title])));
	const body = rows.map(([heading, ...cells]) => element("tr", {}, [
		element("th", { scope: "row" }, [heading]),
		...cells.map((cell) => element("td", {}, [cell])),
	]));

	return element("table", {}, [element("thead", {}, [head]), element("tbody", {}, body)]);
}

/**
 * The `data-index` of the item that the event happened in, or -1.
 * @param {Event} event
 */
function indexAt(event) {
	const item = /** @type {Element} */ (event.target).closest("[data-index]");

	return item ? Number(item.getAttribute("data-index")) : -1;
}

/** @param {KeyboardEvent} event @param {Record<string, () => void>} keys what each does */
function dispatchKey(event, keys) {
	if (!event.ctrlKey && !event.metaKey && !event.altKey && keys[event.key]) {
		event.preventDefault();
		keys[event.key]();
	}
}

/**
 * Returns its last result while its arguments stay the same.
 * @template {unknown[]} Arguments @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
function remembered(compute) {
	/** @type {{values: Arguments, result: Result} | undefined} */
	let last;

	return (...values) => {
		if (!last || last.values.some((value, i) => value !== values[i]))
			last = { values, result: compute(...values) };
		return last.result;
	};
}

/**
 * Scrolls as little as shows the stretch from `top` to `bottom`.
 * @param {HTMLElement} scroller @param {number} top @param {number} bottom
 */
function scrollToShow(scroller, top, bottom) {
	const least = bottom - scroller.clientHeight;

	scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top);
}
