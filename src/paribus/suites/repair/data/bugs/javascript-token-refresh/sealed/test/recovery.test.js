const assert = require("node:assert/strict");
const { test } = require("node:test");
const { service } = require("./service");

const burst = (api) => Promise.allSettled(["/a", "/b", "/c"].map((path) => api.client.get(path)));

test("calls that overlap share one login", async () => {
  const api = service();
  await burst(api);
  assert.equal(api.logins, 1);
});

test("they share one login after an outage too", async () => {
  const api = service();
  api.down = true;
  assert.ok((await burst(api)).every(({ status }) => status === "rejected"));
  api.down = false;
  const before = api.logins;
  assert.ok((await burst(api)).every(({ status }) => status === "fulfilled"));
  assert.equal(api.logins, before + 1);
});
