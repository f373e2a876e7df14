const assert = require("node:assert/strict");
const { test } = require("node:test");
const { importContacts } = require("../src/contacts");
const { lines } = require("../src/lines");

const names = ["Renée", "山田", "𠮷野"];
const file = Buffer.from(names.map((name) => JSON.stringify({ name })).join("\n"));

test("a file may be cut anywhere", async () => {
  for (let at = 0; at <= file.length; at += 1) {
    assert.deepEqual(await importContacts([file.subarray(0, at), file.subarray(at)]), names);
  }
});

test("a file may arrive byte by byte", async () => {
  assert.deepEqual(await importContacts([...file].map((byte) => Buffer.of(byte))), names);
});

test("a line is given before the stream ends", async () => {
  async function* broken() {
    yield Buffer.from("first\n");
    throw new Error("read too far");
  }
  assert.equal((await lines(broken()).next()).value, "first");
});
