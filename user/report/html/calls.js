// A function's slowest calls, with their values and why they were slow.

/**
 * @typedef {{what: string, where: string, share: string, ns: number}} WhyPart
 * @typedef {{causes: string, stack: string?, parts: WhyPart[]}} Why
 * @typedef {{values: {name: string, text: string}[], why?: Why}} Inside
 */

/** At first, of the calls that --slower-than kept. */
const USUAL_CALLS = 10;
const USUAL_IN_FULL = 3;
const CALLEE_COLUMNS = 60;
/** At first, of a call's stacks, and of its callees. */
const USUAL_ITEMS = 5;

/**
 * As `longList()`, for what is inside one call, which the address does not hold.
 * @param {HTMLElement[]} items
 */
function firstFew(items) {
	const rest = items.slice(USUAL_ITEMS);
	const showRest = (/** @type {boolean} */ isShown) => {
		for (const item of rest)
			item.hidden = !isShown;
		more.textContent = isShown ? "Show fewer" : `Show all ${GROUPED.format(items.length)}`;
		more.ariaExpanded = String(isShown);
	};
	const more = button("", () => showRest(rest[0].hidden), { class: "more" });

	showRest(false);
	return rest.length ? [...items, more] : items;
}

/** @param {SlowCall} call @param {Why} why @param {boolean} isOpen */
function whyDetails(call, { parts, stack }, isOpen) {
	/** @type {{name: string, calls: number, "wall-ns": number}[]} */
	const measured = call.callees ?? [];
	const callees = measured.map((callee) => element("p", {}, [`${shortenName(visible(callee.name), CALLEE_COLUMNS)} ` +
		`${showDuration(callee["wall-ns"])} in ${counted(callee.calls, "call")}`]));

	return element("details", { open: isOpen ? "" : null }, [
		element("summary", {}, ["Where its time went"]),
		element("div", { class: "why" }, firstFew(parts.map(({ what, where, share, ns }) =>
			element("dl", {}, [definition(`${share} ${what}, ${showDuration(ns)}`, where)])))),
		element("dl", { class: "why" }, [
			callees.length > 0 && element("div", {}, [
				element("dt", {}, ["Measured callees"]), element("dd", {}, firstFew(callees)),
			]),
			stack && definition("Stack", stack),
		]),
	]);
}

/**
 * In the reader's time zone, as `2025-03-14 09:26:53.589793 UTC+01:00`.
 * @param {number} unixUs
 */
function showMoment(unixUs) {
	const ms = Math.floor(unixUs / 1000);
	const aheadMinutes = -Math.round(new Date(ms).getTimezoneOffset());
	const clockOf = (/** @type {number} */ atMs) =>
		new Date(atMs).toISOString().slice(0, 19).replace("T", " ");
	const offset = (aheadMinutes < 0 ? "-" : "+") + clockOf(Math.abs(aheadMinutes) * 60_000).slice(11, 16);

	return `${clockOf(ms + aheadMinutes * 60_000)}.${String(unixUs % 1e6).padStart(6, "0")} ` +
		`UTC${aheadMinutes ? offset : ""}`;
}

/** @param {SlowCall} call @param {Inside} inside @param {string} event @param {boolean} isOpen */
function slowCall(call, { values, why }, event, isOpen) {
	const waits = call["queued-ns"] === null ? [["off-cpu-ns", "off the CPU"]] :
		[["queued-ns", "in the run queue"], ["blocked-ns", "blocked"]];
	const spent = [["cpu-ns", "on a CPU"], ...waits].filter(([key]) => call[key]);
	const caller = visible(call.caller ?? "");
	const words = [
		...spent.map(([key, name]) => `${showDuration(call[key])} ${name}`),
		isTime(event) ? "" : `${showValue(call[event], event)} ${visible(event)}`,
		call.incomplete ? EMBEDDED.words.outcomes.incomplete.meaning : "",
	];

	return element("li", {}, [
		element("b", {}, [showValue(call["wall-ns"], "wall-ns")]),
		element("div", { class: "split", "aria-hidden": true }, spent.map(([key, name]) =>
			element("span", { class: key, title: name, style: `flex:${call[key]}` }))),
		element("p", {}, [words.filter(Boolean).join(", ")]),
		why && element("p", { class: "cause" }, [why.causes]),
		...values.map(({ name, text }) =>
			element("p", { class: "value" }, [element("span", {}, [`${visible(name)} = `]), text])),
		element("p", { class: "quiet" }, [
			call.started_unix_us ? element("time", {}, [showMoment(call.started_unix_us)]) : null,
			` in ${threadLabel(call.tid, call.thread)}`,
		]),
		caller && setFitted(element("p", { class: "quiet", title: caller }),
			(columns) => `from ${shortenName(caller, columns - "from ".length)}`),
		why && whyDetails(call, why, isOpen),
	]);
}

/**
 * For a key, the calls that had it.
 * @param {Profile} profile @param {Fn} fn @param {string} event @param {Expansion} expansion
 */
function slowestPart(profile, { measured, owner }, event, expansion) {
	const whole = /** @type {Measured} */ ((owner?.measured ?? measured));
	const insides = EMBEDDED.words.insides[profile.functions.indexOf(whole)];
	const calls = (whole.slowest ?? []).map((call, i) => ({ call, inside: insides[i] }))
		.filter(({ call }) => !owner || call.key === measured?.key);
	const most = EMBEDDED.settings.slowest || (profile.slower_than_ns ? USUAL_CALLS : calls.length);
	const draw = (/** @type {typeof calls} */ shown) => element("ol", { class: "slowest" },
		shown.map(({ call, inside }, i) => slowCall(call, inside, event, i < USUAL_IN_FULL)));
	const limit = profile.slower_than_ns ? `, of ${showDuration(profile.slower_than_ns)} or more` : "";

	return !calls.length ? null :
		part(`Slowest calls${limit}`, longList("slowest", calls, most, expansion, draw));
}
