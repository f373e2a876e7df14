const { TokenSource } = require("./tokens");

function createClient({ login, send, clock = Date.now }) {
  const tokens = new TokenSource(login, clock);
  return {
    async get(path) {
      return send({ path, authorization: `Token ${await tokens.token()}` });
    },
  };
}

module.exports = { createClient };
