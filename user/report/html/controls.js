// The controls that every page has: menus, the search, the theme and the help.

/** @param {string} id */
function control(id) {
	return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {Record<string, string | number>} values by the control's id */
function setControls(values) {
	for (const [id, value] of Object.entries(values)) {
		// Setting it again would move the caret.
		if (control(id).value !== String(value))
			control(id).value = String(value);
	}
}

function showHelp() {
	/** @type {HTMLDialogElement} */ (byId("help")).showModal();
}

function switchTheme() {
	const { style } = document.documentElement;
	const isDark = style.colorScheme ? style.colorScheme === "dark" :
		matchMedia("(prefers-color-scheme: dark)").matches;

	style.colorScheme = isDark ? "light" : "dark";
}

/**
 * @param {{go: Go, address: Address<any>, grid: Grid, drawControls: () => void}} page
 * @param {Record<string, () => void>} keys what the page's own shortcuts do
 */
function listenToControls(page, keys = {}) {
	// A branch that was closed would hide matches.
	byId("search").addEventListener("input", () =>
		page.go({ search: control("search").value, branches: new Map() }, "search"));
	byId("search").addEventListener("blur", () => page.address.endRun());
	byId("search").addEventListener("keydown", (event) => dispatchKey(event, {
		Enter: () => {
			byId("grid").focus();
			page.grid.moveTo(page.grid.rows.findIndex((row) => row.isMatch));
		},
		Escape: () => page.go({ search: "" }),
	}));
	byId("theme").addEventListener("click", switchTheme);
	byId("show-help").addEventListener("click", showHelp);
	document.addEventListener("keydown", (event) => {
		const takers = event.key === "/" ? "#search, dialog" : "#search, select, dialog";

		if (!(/** @type {Element} */ (event.target).closest(takers)))
			dispatchKey(event, { "/": () => control("search").select(), "?": showHelp, ...keys });
	});
	// A browser may put its own memory of the menus back when it returns to the page.
	addEventListener("pageshow", () => page.drawControls());
	addEventListener("resize", () => refitNames(document.body));
}
