// Text as UTF-8, SHA-256 and HMAC.
(natives) => {
  const encode = (text) => natives.encode(`${text}`.toWellFormed());

  function bytesOf(data) {
    if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    if (data instanceof ArrayBuffer) return new Uint8Array(data);
    throw new TypeError("expected an ArrayBuffer, or a view of one such as a Uint8Array");
  }

  const bytesOrText = (data) => (typeof data === "string" ? encode(data) : bytesOf(data));

  class TextEncoder {
    get encoding() {
      return "utf-8";
    }

    encode(text = "") {
      return encode(text);
    }

    encodeInto(text, destination) {
      const bytes = encode(text);
      let written = Math.min(bytes.length, destination.length);
      while ((bytes[written] & 0xc0) === 0x80) written--;
      destination.set(bytes.subarray(0, written));
      return { read: natives.decode(bytes.subarray(0, written), false).length, written };
    }
  }

  // How many bytes at the end start a character that is not complete yet.
  function unfinished(bytes) {
    for (let count = 1; count <= Math.min(3, bytes.length); count++) {
      const byte = bytes[bytes.length - count];
      if ((byte & 0xc0) !== 0x80) return count < Math.clz32(~byte << 24) ? count : 0;
    }
    return 0;
  }

  class TextDecoder {
    #held = [];
    #hasStarted = false;

    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!["utf-8", "utf8", "unicode-1-1-utf-8"].includes(`${label}`.trim().toLowerCase())) {
        throw new RangeError(`the encoding "${label}" is not available; only UTF-8 is`);
      }
      Object.assign(this, { encoding: "utf-8", fatal: !!fatal, ignoreBOM: !!ignoreBOM });
    }

    decode(data = new Uint8Array(), { stream = false } = {}) {
      const bytes = this.#held.length ? Uint8Array.from([...this.#held, ...bytesOf(data)]) : bytesOf(data);
      const end = bytes.length - (stream ? unfinished(bytes) : 0);
      this.#held = bytes.slice(end);
      const text = natives.decode(bytes.subarray(0, end), this.fatal);
      const dropsMark = !this.#hasStarted && !this.ignoreBOM && text.startsWith("\ufeff");
      this.#hasStarted = stream && (this.#hasStarted || end > 0);
      return dropsMark ? text.slice(1) : text;
    }
  }

  function requireName(algorithm, wanted) {
    const name = `${algorithm?.name ?? algorithm}`;
    if (name.toUpperCase() !== wanted) throw new RangeError(`"${name}" is not available here; only ${wanted} is`);
  }

  const keyBytes = new WeakMap();

  function sign(algorithm, key, data) {
    requireName(algorithm, "HMAC");
    if (!keyBytes.has(key)) throw new TypeError("the key must come from crypto.subtle.importKey");
    return natives.hmacSha256(keyBytes.get(key), bytesOf(data));
  }

  const subtle = {
    async digest(algorithm, data) {
      requireName(algorithm, "SHA-256");
      return natives.sha256(bytesOf(data)).buffer;
    },
    async importKey(format, data, algorithm, extractable, usages) {
      requireName(format, "RAW");
      requireName(algorithm, "HMAC");
      requireName(algorithm.hash, "SHA-256");
      const key = { type: "secret", algorithm: { name: "HMAC", hash: { name: "SHA-256" } }, extractable, usages };
      keyBytes.set(key, bytesOf(data).slice());
      return key;
    },
    async sign(algorithm, key, data) {
      return sign(algorithm, key, data).buffer;
    },
    async verify(algorithm, key, signature, data) {
      return natives.hex(sign(algorithm, key, data)) === natives.hex(bytesOf(signature));
    },
  };

  return {
    TextEncoder,
    TextDecoder,
    crypto: { subtle },
    sha256: (data) => natives.hex(natives.sha256(bytesOrText(data))),
    hmacSha256: (key, data) => natives.hex(natives.hmacSha256(bytesOrText(key), bytesOrText(data))),
  };
};
