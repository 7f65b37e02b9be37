// A deep copy that keeps cycles and shared parts.
() => {
  const errors = { Error, EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError };
  const uncloneable = [Promise, WeakMap, WeakSet, WeakRef];

  // A copy without the parts that may lead back to it.
  function shell(value, copy) {
    if (Array.isArray(value)) return new Array(value.length);
    if (Object.getPrototypeOf(value) === Object.prototype) return {};
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof DataView) return new DataView(copy(value.buffer), value.byteOffset, value.byteLength);
    if (ArrayBuffer.isView(value)) {
      return new globalThis[value[Symbol.toStringTag]](copy(value.buffer), value.byteOffset, value.length);
    }
    if (value instanceof Error) return new (errors[value.name] ?? Error)(value.message);
    if ([Boolean, Number, String, BigInt].some((type) => value instanceof type)) return Object(value.valueOf());
    return {};
  }

  function structuredClone(root) {
    const copies = new Map();
    function copy(value) {
      const type = typeof value;
      if (value === null || (type !== "object" && type !== "function" && type !== "symbol")) return value;
      if (copies.has(value)) return copies.get(value);
      if (type !== "object" || uncloneable.some((kind) => value instanceof kind)) {
        throw new DOMException(`${type === "object" ? value : `a ${type}`} cannot be cloned`, "DataCloneError");
      }
      const result = shell(value, copy);
      copies.set(value, result);
      if (result instanceof Map) {
        for (const [key, item] of value) result.set(copy(key), copy(item));
      } else if (result instanceof Set) {
        for (const item of value) result.add(copy(item));
      } else if (Array.isArray(result) || result.constructor === Object) {
        for (const name of Object.keys(value)) {
          // An assignment to `__proto__` would set the prototype.
          const property = { value: copy(value[name]), writable: true, enumerable: true, configurable: true };
          Object.defineProperty(result, name, property);
        }
      }
      return result;
    }
    return copy(root);
  }

  return { structuredClone };
};
