// `URL` and `URLSearchParams`.
(natives) => {
  const text = (value) => `${value}`.toWellFormed();
  // What ties a URL and its `searchParams` together, out of a script's reach.
  const owners = new WeakMap();
  let reload;

  class URLSearchParams {
    #pairs;

    static {
      reload = (params, query) => (params.#pairs = natives.parseQuery(query.replace(/^\?/, "")));
    }

    constructor(init = "") {
      if (typeof init !== "object" || init === null) {
        reload(this, text(init));
        return;
      }
      this.#pairs = Array.from(init[Symbol.iterator] ? init : Object.entries(init), (pair) => Array.from(pair, text));
      if (this.#pairs.some((pair) => pair.length !== 2)) throw new TypeError("each pair must have a name and a value");
    }

    #update(pairs) {
      this.#pairs = pairs;
      owners.get(this)?.(this.toString());
    }

    #matcher(name, value) {
      return (pair) => pair[0] === text(name) && (value === undefined || pair[1] === text(value));
    }

    get size() {
      return this.#pairs.length;
    }

    append(name, value) {
      this.#pairs.push([text(name), text(value)]);
      this.#update(this.#pairs);
    }

    delete(name, value) {
      const matches = this.#matcher(name, value);
      this.#update(this.#pairs.filter((pair) => !matches(pair)));
    }

    get(name) {
      return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
    }

    getAll(name) {
      return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
    }

    has(name, value) {
      return this.#pairs.some(this.#matcher(name, value));
    }

    set(name, value) {
      const matches = this.#matcher(name);
      const first = this.#pairs.find(matches);
      if (!first) return this.append(name, value);
      first[1] = text(value);
      this.#update(this.#pairs.filter((pair) => pair === first || !matches(pair)));
    }

    sort() {
      this.#update(this.#pairs.sort(([one], [other]) => (one < other ? -1 : one > other ? 1 : 0)));
    }

    forEach(callback, self) {
      for (const [name, value] of this) callback.call(self, value, name, this);
    }

    *entries() {
      for (let index = 0; index < this.#pairs.length; index++) yield [...this.#pairs[index]];
    }

    *keys() {
      for (const [name] of this) yield name;
    }

    *values() {
      for (const [, value] of this) yield value;
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    toString() {
      return this.#pairs.map((pair) => pair.map((part) => natives.encodeQueryPart(part)).join("=")).join("&");
    }
  }

  const parse = (url, base) => natives.parseUrl(text(url), base === undefined ? undefined : text(base));

  class URL {
    #href;
    #params;

    static {
      for (const part of [
        "protocol",
        "username",
        "password",
        "host",
        "hostname",
        "port",
        "pathname",
        "search",
        "hash",
      ]) {
        Object.defineProperty(URL.prototype, part, {
          enumerable: true,
          configurable: true,
          get() {
            return natives.urlPart(this.#href, part);
          },
          set(value) {
            this.#become(natives.withUrlPart(this.#href, part, text(value)) ?? this.#href);
          },
        });
      }
    }

    static canParse(url, base) {
      return parse(url, base) !== undefined;
    }

    static parse(url, base) {
      return URL.canParse(url, base) ? new URL(url, base) : null;
    }

    constructor(url, base) {
      this.#become(parse(url, base));
    }

    #become(href) {
      if (href === undefined) throw new TypeError("Invalid URL");
      this.#href = href;
      if (this.#params) reload(this.#params, this.search);
    }

    get href() {
      return this.#href;
    }

    set href(url) {
      this.#become(parse(url));
    }

    get origin() {
      return natives.urlPart(this.#href, "origin");
    }

    get searchParams() {
      if (!this.#params) {
        this.#params = new URLSearchParams(this.search);
        owners.set(this.#params, (query) => (this.#href = natives.withUrlPart(this.#href, "search", query)));
      }
      return this.#params;
    }

    toString() {
      return this.#href;
    }

    toJSON() {
      return this.#href;
    }
  }

  return { URL, URLSearchParams };
};
