// The browser's storage. A browser may refuse it to a page in another site's frame, or it may be full.

/** Keeps values in memory where the storage does not. @param {() => Storage} storage */
function forgiving(storage) {
  /** @type {Map<string, string | null>} */
  const refused = new Map();
  return {
    /** @param {string} key */
    get(key) {
      try {
        return refused.has(key) ? (refused.get(key) ?? null) : storage().getItem(key);
      } catch {
        return null;
      }
    },
    /** Returns whether the value survives a reload. @param {string} key @param {string | null} value `null` removes */
    set(key, value) {
      try {
        // If the new value does not fit, the old one must not come back after a reload.
        storage().removeItem(key);
        if (value !== null) storage().setItem(key, value);
        refused.delete(key);
        return true;
      } catch {
        refused.set(key, value);
        return false;
      }
    },
  };
}

export const tabStorage = forgiving(() => sessionStorage);
export const browserStorage = forgiving(() => localStorage);
