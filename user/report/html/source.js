// The selected function's source or instructions, with each line's share of the samples.

/**
 * @typedef {[direct: number, self: number, total: number]} LineCost `self` has the inlined code.
 * @typedef {{text: string?, file?: string, line?: number, address?: string, gap?: boolean,
 *   costs: LineCost[]}} SourceRow
 * @typedef {{name: string, module: string?, lack: string?, isNamed: boolean, isMixed: boolean,
 *   omitted: number, costs: LineCost[], rows: SourceRow[]}} Annotation
 *
 * @typedef {object} Samples What samples.c writes.
 * @property {FrameDetail[]} frames for each of the sampled tree's
 * @property {number[]} idle for each of its tasks, the nanoseconds of waiting that were set aside
 * @property {string[]} metrics those of an annotation's costs
 * @property {number[]} wholes
 * @property {Annotation[]} annotations
 */

const SAMPLES = EMBEDDED.samples;
const HOT_LINE_SHARE = 0.1;

/** @param {Annotation} annotation @param {Fn} fn */
function annotates({ name, module }, fn) {
	return visible(name) === (fn.plainName ?? fn.name) && visible(module ?? "") === fn.module;
}

/** @param {string} text @param {string} kind */
function sourceHeading(text, kind) {
	return element("tr", { class: kind }, [element("td", { colspan: 4 }, [text])]);
}

/** @param {Annotation} annotation @param {number} slot of the metric @param {boolean} showsInlined */
function sourceRows({ rows, costs }, slot, showsInlined) {
	const whole = SAMPLES.wholes[slot];
	const metric = SAMPLES.metrics[slot];
	const share = (/** @type {number} */ value) => element("td", {
		title: value ? `${GROUPED.format(value)} ${visible(metric)}` : null,
	}, [value ? showShare(value, whole) : null]);
	let file = "";

	return rows.flatMap((row) => {
		const [direct, self, total] = row.costs[slot] ?? [0, 0, 0];
		const isHot = total > 0 && total >= HOT_LINE_SHARE * costs[slot][2];
		const text = (row.text ?? (row.line || row.address ? "" : "(code without a line)"))
			.split("\t").map(visible).join("\t");

		file = visible(row.file ?? file);
		return [
			row.file !== undefined && !row.address && sourceHeading(file, "file"),
			row.gap && sourceHeading("⋯", "gap"),
			element("tr", { class: isHot ? "hot" : total ? null : "quiet", "data-total": total }, [
				share(showsInlined ? direct : self),
				share(total),
				element("th", { scope: "row" }, [String(row.address ?? row.line ?? "?")]),
				element("td", { class: "code" }, [text, row.address && row.line ?
					element("span", { class: "quiet" }, [`  ${fileName(file)}:${row.line}`]) : null]),
			]),
		];
	});
}

/** @param {Fn} fn @param {string} metric @param {boolean} showsInlined @param {boolean} isChanged */
function sourcePart(fn, metric, showsInlined, isChanged) {
	const annotation = SAMPLES.annotations.find((it) => annotates(it, fn));
	const slot = SAMPLES.metrics.indexOf(metric);

	if (slot < 0 || !fn.module.includes("/"))
		return null;
	if (!annotation)
		return quiet("The page has the source of the hottest functions only; try --annotate.");
	const hasAddresses = annotation.rows.some((row) => row.address);
	const titles = [capitalised(SELF.name), titleOf("total"), hasAddresses ? "Address" : "Line", ""];

	return part(hasAddresses ? "Instructions" : "Source", [
		isChanged && quiet("These lines are of all its samples, regardless of the filters and the thread chosen here."),
		annotation.isMixed && quiet("Both where it is called and where it is inlined."),
		element("div", { id: "source", tabindex: 0, role: "group", "aria-label": "Its lines" }, [
			element("table", {}, [
				element("thead", {}, [element("tr", {},
					titles.map((title) => element("th", { scope: "col" }, [title])))]),
				element("tbody", {}, sourceRows(annotation, slot, showsInlined)),
			]),
		]),
		annotation.omitted > 0 && quiet(`And ${annotation.omitted} more with few samples.`),
		annotation.lack && quiet(annotation.lack),
	]);
}

/** For once the source is in the page. */
function scrollToHottestLine() {
	const rows = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("#source [data-total]")]);
	const hottest = rows.reduce((best, row) =>
		(Number(row.dataset.total) > Number(best.dataset.total) ? row : best), rows[0]);

	if (hottest)
		byId("source").scrollTop = hottest.offsetTop - byId("source").clientHeight / 2;
}
