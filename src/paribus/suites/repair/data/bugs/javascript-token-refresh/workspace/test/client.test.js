const assert = require("node:assert/strict");
const { test } = require("node:test");
const { service } = require("./service");

test("a token is used until it expires", async () => {
  const api = service();
  assert.equal(await api.client.get("/a"), "Token t1");
  api.now = 99;
  assert.equal(await api.client.get("/a"), "Token t1");
  api.now = 100;
  assert.equal(await api.client.get("/a"), "Token t2");
});
