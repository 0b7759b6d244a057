// Loaded into a judging command. Node would exit with 0 while its script still awaits a promise.
const { promiseHooks } = require("node:v8");

const awaited = new Set();

function isByTheScript(below) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 1 });
  const holder = {};
  Error.captureStackTrace(holder, below);
  const file = holder.stack[0]?.getFileName();
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return Boolean(file) && file.endsWith(process.mainModule?.filename ?? process.argv[1] ?? "[eval]");
}

promiseHooks?.createHook({
  init: function noteAwait(promise, parent) {
    if (parent && isByTheScript(noteAwait)) awaited.add(promise);
  },
  settled: (promise) => awaited.delete(promise),
});

let hasRunDry = false; // as opposed to an exit that the script asks for
process.on("beforeExit", () => (hasRunDry = true));
process.on("exit", (status) => {
  if (status || !hasRunDry || !awaited.size) return;
  console.error("The check ended before it was done, waiting for a promise that was never settled.");
  process.exitCode = 1;
});
