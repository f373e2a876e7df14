const assert = require("node:assert/strict");
const { test } = require("node:test");
const { readRecords } = require("../src/records");

const chunks = (...texts) => texts.map((text) => Buffer.from(text));

test("a record may span chunks", async () => {
  assert.deepEqual(await readRecords(chunks('{"a"', ":1}\r", "\n\n2")), [{ a: 1 }, 2]);
});

test("a bad line is named", async () => {
  await assert.rejects(readRecords(chunks("1\n{\n")), /line 2/);
});
