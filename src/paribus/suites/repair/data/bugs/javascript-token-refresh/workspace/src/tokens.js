/** Hands out an access token. The login service allows one request at a time. */
class TokenSource {
  #current = null;
  #refreshing = null;

  constructor(login, clock) {
    this.login = login;
    this.clock = clock;
  }

  async token() {
    if (this.#current && this.#current.expiresAt > this.clock()) return this.#current.value;
    this.#refreshing ??= this.login().then(({ value, lifetime }) => {
      this.#current = { value, expiresAt: this.clock() + lifetime };
      this.#refreshing = null;
      return value;
    });
    return this.#refreshing;
  }
}

module.exports = { TokenSource };
