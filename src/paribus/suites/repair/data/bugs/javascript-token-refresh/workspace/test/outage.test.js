const assert = require("node:assert/strict");
const { test } = require("node:test");
const { service } = require("./service");

test("calls work again after an outage", async () => {
  const api = service();
  api.down = true;
  await assert.rejects(api.client.get("/a"), /login is down/);
  api.down = false;
  assert.match(await api.client.get("/a"), /^Token t\d+$/);
});
