const assert = require("node:assert/strict");
const { test } = require("node:test");
const { importContacts } = require("../src/contacts");

test("a name survives the upload", async () => {
  const file = Buffer.from('{"name":"Renée"}\n');
  assert.deepEqual(await importContacts([file.subarray(0, 13), file.subarray(13)]), ["Renée"]);
});
