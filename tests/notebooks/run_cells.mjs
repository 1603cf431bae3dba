// Runs the cells on standard input in the site's own Python, and prints what each would show.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

// Node would print Pyodide's whole source, which is one line, before the traceback.
process.on("uncaughtException", (error) => { console.error(error.message); process.exit(1); });

const folder = process.argv[2];
const { loadPyodide } = await import(pathToFileURL(`${folder}/with-graphviz.mjs`));
const pyodide = await loadPyodide({ packageBaseUrl: `${folder}/` });
await pyodide.loadPackage(["catlearn-diagrams", "ipython"]);
pyodide.globals.set("sources", readFileSync(0, "utf8"));
console.log(pyodide.runPython(`
import json, warnings
from IPython.core.formatters import DisplayFormatter
from pyodide.code import eval_code

formatter, names = DisplayFormatter(), {"__name__": "__main__"}
warnings.simplefilter("error")
values = (eval_code(source, names) for source in json.loads(sources))
json.dumps([{} if value is None else formatter.format(value)[0] for value in values])
`));
