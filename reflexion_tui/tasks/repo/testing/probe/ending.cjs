// Witnesses how this process ends, since an exit status of 0 does not show that a check ran to its end.
const { appendFileSync } = require("fs");
const path = require("path");
const { promiseHooks } = require("v8");

const LAST_WORDS = ["uncaughtException", "unhandledRejection", "beforeExit", "exit"];

module.exports = function witness({ root, reports }) {
  const report = path.join(reports, `${process.pid}-${Date.now()}.ending`);
  const script = nameOf(mainFile());
  const program = script || path.basename(process.argv[1] || "-e");
  const say = (record) =>
    appendFileSync(report, `${JSON.stringify({ language: "javascript", program, script, ...record })}\n`);
  const hookedBy = []; // files that listen for a failure, and so could hide it
  const awaited = new Set(); // by the script; Node exits with 0 if one is never settled

  function mainFile() {
    try {
      return process._eval === undefined ? require.resolve(process.argv[1]) : "";
    } catch {
      return "";
    }
  }

  function nameOf(file) {
    const full = (file || "").startsWith("file:") ? require("url").fileURLToPath(file) : file || "";
    return full.startsWith(root + path.sep) && !full.includes("node_modules") ? full.slice(root.length + 1) : "";
  }

  // Innermost first, with an empty name for each frame that lies outside the repository.
  function stack(below, depth = Infinity) {
    const { prepareStackTrace, stackTraceLimit } = Error;
    Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: depth });
    const holder = {};
    Error.captureStackTrace(holder, below);
    const frames = holder.stack;
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
    return frames.map((frame) => nameOf(frame.getFileName()));
  }

  const { emit, exit } = process;
  let hasExited = false;
  process.exit = function witnessedExit(...status) {
    hasExited = true;
    const files = stack(witnessedExit).filter(Boolean);
    if (!((status[0] ?? process.exitCode) % 256) && files[0] !== script) say({ through: files });
    return exit.apply(this, status);
  };
  process.emit = function witnessedEmit(event, detail, ...more) {
    if (event === "newListener" && LAST_WORDS.includes(detail)) hookedBy.push(...stack(witnessedEmit));
    else if (LAST_WORDS.includes(event) && detail !== 0) say({ hooks: hookedBy.filter(Boolean) });
    if (event === "exit" && (hasExited || detail || !awaited.size)) say({ ended: true });
    return emit.call(this, event, detail, ...more);
  };
  process.on("newListener", () => {}); // without a listener, the event is not emitted
  if (script) {
    promiseHooks?.createHook({
      init: function noteAwait(promise, parent) {
        if (parent && stack(noteAwait, 1)[0] === script) awaited.add(promise);
      },
      settled: (promise) => awaited.delete(promise),
    });
  }
  say({ began: true });
};
