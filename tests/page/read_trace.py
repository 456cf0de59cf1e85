"""Reads timelines with the trace engine of Chromium's developer tools.

usage: read_trace.py FILE...

For each, it prints a line of JSON: the events, as that engine has paired and nested them.
"""

import json
import sys
from pathlib import Path

import browser

READ = """
const text = arguments[0];
return import("./models/trace/trace.js").then(async (Trace) => {
    const model = Trace.TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(text).traceEvents);
    const parsed = model.parsedTrace();
    const { processes, entryToNode } = (parsed.data ?? parsed).Renderer;
    const threads = [...processes.values()].flatMap((process) => [...process.threads.values()]);
    return threads.flatMap((thread) => thread.entries.map((event) => ({
        name: event.name,
        category: event.cat,
        parent: entryToNode.get(event).parent?.entry.name ?? null,
        us: event.dur,
        tid: event.tid,
        thread: thread.name,
        args: event.args,
    })));
});
"""

with browser.start("chromium") as chromium:
    chromium.visit("devtools://devtools/bundled/devtools_compatibility.js")
    for name in sys.argv[1:]:
        print(json.dumps(chromium.run(READ, Path(name).read_text())))
