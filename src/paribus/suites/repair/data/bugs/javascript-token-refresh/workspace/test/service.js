const { createClient } = require("../src/client");

function service() {
  const state = { now: 0, logins: 0, down: false };
  state.client = createClient({
    clock: () => state.now,
    send: async (request) => request.authorization,
    async login() {
      const number = ++state.logins;
      await new Promise(setImmediate);
      if (state.down) throw new Error("login is down");
      return { value: `t${number}`, lifetime: 100 };
    },
  });
  return state;
}

module.exports = { service };
