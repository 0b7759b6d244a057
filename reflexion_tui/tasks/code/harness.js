// Loaded before a JavaScript task's program. A test passes once all that it started has ended well.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { writeSync } = require("node:fs");
const exit = process.exit.bind(process);

let assertions = 0; // made by the current test
let unfinished = 0; // its node:test cases that have not ended

function fail(error) {
  writeSync(2, `${error instanceof Error ? error : `It failed with ${String(error)}`}\n`);
  exit(1);
}

// Counts each assertion, and ends the program at a false one, which a `catch` in the test might swallow.
function watched(target) {
  return new Proxy(target, {
    apply(assertion, self, values) {
      assertions += 1;
      try {
        const result = Reflect.apply(assertion, self, values);
        return result instanceof Promise ? result.catch(fail) : result;
      } catch (error) {
        // Node would quote the line that made the call, which is ours.
        const isBare = error.generatedMessage && error.expected === true && error.operator === "==";
        fail(isBare ? new Error("the assertion was false") : error);
      }
    },
    get(owner, name) {
      const member = owner[name];
      return typeof member === "function" && /^[a-z]/.test(String(name)) ? watched(member) : member;
    },
  });
}

// Copies, since the code may replace what the modules hold.
const copyOf = (module) => Object.assign((...values) => module.ok(...values), module);
const strict = copyOf(Object.assign({}, require("node:assert/strict")));
const loose = copyOf(Object.assign({}, require("node:assert"), { strict }));
const assert = watched(loose);
const consoleAssert = (claim, ...message) => assert(claim, message.join(" ") || "console.assert was false");

// node:test itself reports only as the process ends, so its everyday part is done here, case by case.
const newSuite = (parent) => ({ parent, before: [], beforeEach: [], afterEach: [], after: [], cases: [] });
const suites = new AsyncLocalStorage();
const root = newSuite();
const current = () => suites.getStore() ?? root;
let queue = Promise.resolve();

async function call(body, context) {
  if (body.length < 2) return body(context);
  return new Promise((resolve, reject) => body(context, (error) => (error ? reject(error) : resolve())));
}

async function runHooks(hooks) {
  for (const hook of hooks) await call(hook, {});
}

async function runCase(suite, body) {
  const lineage = [];
  for (let each = suite; each; each = each.parent) lineage.unshift(each);
  for (const each of lineage) await runHooks(each.before.splice(0));
  await runHooks(lineage.flatMap((each) => each.beforeEach));
  const inner = newSuite();
  const context = { ...hooksOf(() => inner), assert, diagnostic() {}, plan() {} };
  context.test = (...parts) => counted(() => runCase(inner, parts.at(-1)));
  Object.defineProperty(context, "mock", { get: () => require("node:test").mock });
  await call(body, context);
  await runHooks([...inner.after, ...lineage.flatMap((each) => each.afterEach)]);
}

async function counted(work) {
  unfinished += 1;
  await work().catch(fail);
  unfinished -= 1;
}

function schedule(work) {
  const suite = current();
  if (suite !== root) return void suite.cases.push(work);
  const earlier = queue;
  return (queue = counted(() => earlier.then(work)));
}

function test(...parts) {
  const suite = current();
  return schedule(() => runCase(suite, parts.at(-1)));
}

function describe(...parts) {
  const suite = newSuite(current());
  const described = suites.run(suite, parts.at(-1));
  return schedule(async () => {
    await described;
    for (const work of suite.cases) await work();
    await runHooks(suite.after);
  });
}

function hooksOf(suite) {
  const names = ["before", "beforeEach", "afterEach", "after"];
  return Object.fromEntries(names.map((name) => [name, (hook) => void suite()[name].push(hook)]));
}

Object.assign(test, { test, it: test, describe, suite: describe }, hooksOf(current));
Object.defineProperty(test, "mock", { get: () => require("node:test").mock });

function requireInTests(name) {
  if (name === "node:test") return test;
  const [isAssert, , isStrict] = /^(node:)?assert(\/strict)?$/.exec(name) ?? [];
  return isAssert ? watched(isStrict ? strict : loose) : require(name);
}

// Node says `beforeExit` when no timer, promise or read is left, and says it again only after new work.
const allDone = () => new Promise((resolve) => process.once("beforeExit", () => setImmediate(resolve)));

Object.assign(globalThis, { test, it: test, describe });
const harness = {
  run(tests) {
    console.assert = consoleAssert;
    process.on("uncaughtException", fail).on("unhandledRejection", fail);
    tests(requireInTests, assert).catch(fail);
  },

  async passed(mark, mustAssert) {
    await allDone();
    await runHooks(root.after.splice(0));
    if (unfinished) fail(new Error("a test waited for something that never came"));
    if (mustAssert && !assertions) fail(new Error("the test never reached its assertion"));
    if (process.exitCode) fail(new Error(`the test set the exit code to ${process.exitCode}`));
    assertions = 0;
    writeSync(1, `\n${mark}\n`);
  },
};
Object.defineProperty(globalThis, "__harness", { value: Object.freeze(harness) });
