// Loaded into each Node process. It witnesses the end, and asks the runners that it knows for a report.
const path = require("path");

const settings = process.env.REFLEXION_PROBE;
const runner = path.basename(process.argv[1] || "").replace(/\.[cm]?js$/, "");

if (settings && !process.argv.includes("--")) {
  const report = path.join(JSON.parse(settings).reports, `${Date.now()}-${process.pid}`);
  const flags = new Map([
    ["jest", ["--json", `--outputFile=${report}.json`]],
    ["vitest", ["--reporter=default", "--reporter=json", `--outputFile.json=${report}.json`]],
    ["mocha", ["--reporter=xunit", `--reporter-option=output=${report}.xml`]],
  ]).get(runner);
  const hasOwnReport = process.argv.some((word) => /^(--outputFile|--reporter-option|-O$)/.test(word));
  if (flags && !hasOwnReport) {
    process.argv.push(...flags);
  }
}

if (settings && !process.env.REFLEXION_PROBE_IN_TEST && require("worker_threads").isMainThread) {
  require("./ending.cjs")(JSON.parse(settings));
}
