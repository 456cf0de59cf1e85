// The embedded profile, which docs/format.md describes, and the functions that it names.

/**
 * @typedef {"total" | "self" | "mean" | "stddev" | "min" | "max" | "p50" | "p90" | "p99"} Statistic
 * @typedef {Record<Statistic, number | null> &
 *   {noise?: number, in_noise?: boolean, histogram?: [number, number, number][]}} Counter
 * @typedef {"unwound" | "open" | "lost" | "incomplete" | "left_out"} Outcome
 * @typedef {Partial<Record<Outcome, number>> &
 *   {unwound_timed?: number, unwound_wall_ns?: number} &
 *   {missing_probes?: number, missed_long_call?: boolean} &
 *   {calls: number, returned: number, counters: Record<string, Counter | null>}} Tally
 * @typedef {{name: string, module: string | null, address: string | null}} Frame
 * @typedef {{tid: number, thread: string | null, caller: string | null, incomplete?: boolean,
 *   started_unix_us: number?} & Record<string, any>} SlowCall
 * @typedef {Frame & Tally & {file: string | null, line: number | null, region?: boolean,
 *   observed: number, slowest?: SlowCall[], threads?: (Tally & {tid: number, name: string?})[],
 *   estimate?: {calls: number?}, span?: boolean, where?: string[],
 *   filtered?: number, symbol?: string, keyed_by?: string,
 *   keys?: (Tally & {key: string})[], key?: string}} Measured
 * @typedef {{pid: number?, tid: number?, process: string?, thread: string?, idleNs?: number}} Task
 * @typedef {{metrics: string[], frames: Frame[], tasks: Task[], paths: number[][]}} Paths
 *
 * @typedef {object} Profile
 * @property {boolean} final
 * @property {number} elapsed_ns
 * @property {number} counted_from_ns
 * @property {number} stopped_ns
 * @property {number} [runs]
 * @property {number} [slower_than_ns]
 * @property {{pid: number?, exit_status: number?, pids?: number[]}} target
 * @property {{kernel: string?, architecture: string?, cpu: string?, cpus: number?}} machine
 * @property {{slowdown: number?, slowdown_at_least?: number, budget: number?}} overhead
 * @property {Record<string, {measured: boolean}>} events
 * @property {Measured[]} functions
 * @property {{name: string, reason: string}[]} [skipped]
 * @property {Paths} [call_tree]
 * @property {{frequency_hz: number, lost: number, cut: number, tree?: Paths}} [sampling]
 * @property {string[]} warnings
 *
 * @typedef {object} Settings What the command line asked for.
 * @property {string} view
 * @property {string} data
 * @property {string?} by
 * @property {string?} event
 * @property {string?} histogram
 * @property {number} slowest
 * @property {string?} filters
 * @property {boolean} inlined
 *
 * @typedef {[origin: number, isInlined: number, place: string | null]} FrameDetail
 *
 * @typedef {object} Fn A function: the same object in the table and in both call trees.
 * @property {string} name
 * @property {string} module its path
 * @property {string} moduleName
 * @property {string?} address
 * @property {Measured?} measured
 * @property {string} colour CSS variables
 * @property {Fn[]} [keys] which are like functions in the table, and in no call tree
 * @property {Fn} [owner] of a key
 * @property {string} [plainName] without the line, or the mark of an inlined function
 * @property {string?} [place] the file and line that it stands for
 * @property {boolean} [isInlined]
 * @property {boolean} [isWait] the reason at the end of a wait's path
 * @property {number} [origin] as in user/report/view/frames.h
 *
 * @typedef {object} Source The exact calls, or the samples.
 * @property {string} name as --data takes it
 * @property {boolean} isSampled
 * @property {string[]} metrics
 * @property {Paths?} paths
 * @property {Fn[]} fns one for each frame of the paths
 */

const PATH = { parent: 0, frame: 1, task: 2, values: 3 };
const MODULE_HUES = [28, 205, 145, 270, 340, 178, 85, 238];
/** Blue is then for the waits alone. */
const MODULE_HUES_BESIDE_WAITS = [28, 145, 340, 85, 290, 52];
const WAIT_MODULE = "[off-cpu]";
const WAIT_COLOUR = "--hue:210;--vivid:1.3;";
const INLINED_MARK = " (inlined)";
const INLINED_COLOUR = "--vivid:0.45;--slant:italic;";

/**
 * What became of those calls of some functions that did not simply return.
 * @param {Measured[]} functions
 */
function outcomesOf(functions) {
	return Object.entries(EMBEDDED.words.outcomes).map(([field, term]) => ({
		...term,
		calls: functions.reduce((sum, it) => sum + (it[/** @type {Outcome} */ (field)] ?? 0), 0),
	})).filter(({ calls }) => calls);
}

class Catalogue {
	/** @param {Measured[]} functions @param {boolean} hasWaits */
	constructor(functions, hasWaits = false) {
		this.palette = hasWaits ? MODULE_HUES_BESIDE_WAITS : MODULE_HUES;
		/** @type {Map<string, number>} */
		this.hues = new Map();
		/** @type {Map<string, Fn>} */
		this.byName = new Map();
		/** @type {Map<string, Fn>} */
		this.byAddress = new Map();
		/** @type {Fn[]} with the keys */
		this.all = [];
		this.measured = functions.map((measured) => this.add(measured, measured));
	}

	/** @param {Frame} frame @param {Measured?} measured */
	add(frame, measured) {
		const module = visible(frame.module ?? "");
		/** @type {Fn} */
		const fn = {
			name: visible(frame.name),
			module,
			moduleName: fileName(module),
			address: frame.address,
			measured,
			colour: this.colour(module, frame.name),
		};

		fn.keys = measured?.keys?.map((key) => ({
			...fn,
			name: visible(key.key) || '""',
			owner: fn,
			measured: {
				...key, name: key.key, module, address: null, file: null, line: null,
				observed: measured.observed,
			},
		}));
		for (const each of [fn, ...fn.keys ?? []])
			this.all.push(each);
		this.byName.set(`${frame.module}\0${frame.address}\0${frame.name}`, fn);
		if (measured?.address && !measured.region && !measured.span)
			this.byAddress.set(`${frame.module}\0${frame.address}`, fn);
		return fn;
	}

	/**
	 * A hue for each module, varied a little by name so that neighbours differ.
	 * @param {string} module @param {string} name
	 */
	colour(module, name) {
		let hash = 0;

		if (module === WAIT_MODULE)
			return WAIT_COLOUR;
		if (!module || module.startsWith("["))
			return "--hue:220;--vivid:0.15;";
		if (!this.hues.has(module))
			this.hues.set(module, this.palette[this.hues.size % this.palette.length]);
		for (let i = 0; i < name.length; i++)
			hash = (hash * 31 + name.charCodeAt(i)) % 1009;
		return `--hue:${this.hues.get(module)};--tint:${hash % 21 - 10};`;
	}

	/**
	 * The sampler and the probes may know one address by different aliases.
	 * @param {Frame} frame @param {boolean} isSampled
	 */
	find(frame, isSampled) {
		const place = `${frame.module}\0${frame.address}`;

		return (isSampled && this.byAddress.get(place)) ||
			(this.byName.get(`${place}\0${frame.name}`) ?? this.add(frame, null));
	}

	/**
	 * One line of a function, or its inlined copies, are not the function that was measured.
	 * @param {Frame} frame @param {FrameDetail} detail
	 */
	findSampled(frame, [origin, isInlined, place]) {
		const name = `${frame.name}${isInlined ? INLINED_MARK : ""}${place ? ` at ${place}` : ""}`;
		const fn = this.find({ ...frame, name }, name === frame.name);

		fn.plainName = visible(frame.name);
		fn.place = place && visible(place);
		fn.origin = origin;
		fn.isInlined = Boolean(isInlined);
		fn.isWait = frame.module === WAIT_MODULE;
		fn.colour += isInlined ? INLINED_COLOUR : "";
		return fn;
	}

	/** @param {string[]} metrics @param {Paths | undefined} paths @param {FrameDetail[]?} details */
	source(metrics, paths, details) {
		const isSampled = details !== null;
		const fns = paths?.frames.map((frame, i) =>
			(details ? this.findSampled(frame, details[i]) : this.find(frame, false))) ?? [];

		return { name: isSampled ? "sampled" : "exact", isSampled, metrics, paths: paths ?? null, fns };
	}
}

/** @param {Profile} profile */
function measuredEvents(profile) {
	return Object.keys(profile.events).filter((name) => profile.events[name].measured);
}

/**
 * By the names that --data takes. There is at least one.
 * @param {Profile} profile @param {Catalogue} catalogue @param {Samples} samples
 */
function findSources(profile, catalogue, { frames, idle }) {
	/** @type {Map<string, Source>} */
	const sources = new Map();
	const { call_tree: calls, sampling } = profile;

	if (profile.functions.length || calls?.paths.length || !sampling?.tree) {
		const metrics = new Set([...measuredEvents(profile), ...calls?.metrics ?? []]);

		sources.set("exact", catalogue.source([...metrics], calls, null));
	}
	if (sampling?.tree) {
		const tasks = sampling.tree.tasks.map((task, i) => ({ ...task, idleNs: idle[i] }));

		sources.set("sampled", catalogue.source(sampling.tree.metrics, { ...sampling.tree, tasks }, frames));
	}
	return sources;
}

/** @param {number?} tid @param {string?} name */
function threadLabel(tid, name) {
	return visible(`${name ?? ""} ${tid ?? ""}`.trim() || "other threads");
}

/** @param {Task} task */
function taskLabel({ tid, thread, idleNs }) {
	return threadLabel(tid, thread) + (idleNs ? `, without ${showDuration(idleNs)} idle` : "");
}
