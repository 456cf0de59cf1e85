// Lists that show their first few items, with a button for the rest, and links to functions.

/**
 * @typedef {object} Expansion
 * @property {string[]} expanded the names, from LONG_LISTS, of those that are shown whole
 * @property {GoTo} go
 */

/** @param {string} title @param {Children} content */
function part(title, content) {
	return element("section", {}, [element("h3", {}, [title]), ...content]);
}

/** @param {Fn} fn @param {GoTo} go @param {Attributes} attributes */
function functionLink(fn, go, attributes = {}) {
	return setName(button("", () => go({ selected: fn, row: null }), { class: "link", ...attributes }), fn);
}

/** @param {string} list @param {string} offer @param {string[]} expanded @param {GoTo} go */
function expandButton(list, offer, expanded, go) {
	const isExpanded = expanded.includes(list);
	const others = expanded.filter((name) => name !== list);

	return button(isExpanded ? "Show fewer" : offer,
		() => go({ expanded: isExpanded ? others : [...others, list] }),
		{ id: `all-${list}`, class: "more", "aria-expanded": isExpanded });
}

/**
 * @template Item
 * @param {string} list @param {Item[]} items @param {number} most at first
 * @param {Expansion} expansion @param {(items: Item[]) => HTMLElement} draw
 * @returns {Children}
 */
function longList(list, items, most, { expanded, go }, draw) {
	return [
		draw(expanded.includes(list) ? items : items.slice(0, most)),
		items.length > most && expandButton(list, `Show all ${GROUPED.format(items.length)}`, expanded, go),
	];
}

/**
 * As `fill()`, and fits the names. The focus goes to the new element with the same id, or the parent.
 * @param {HTMLElement} parent @param {Children} children
 */
function refill(parent, children) {
	const focused = parent.contains(document.activeElement) ? document.activeElement : null;

	fitNames(fill(parent, children));
	if (focused)
		(byId(focused.id || parent.id) ?? parent).focus({ preventScroll: true });
}
