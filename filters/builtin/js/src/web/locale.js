// QuickJS ignores locales and time zones, and would give a wrong date without a word. These honour en-US in UTC, and
// throw for anything else. A call without arguments stays as QuickJS has it.
() => {
  const DEFAULTS = { timeZone: /^(etc\/)?(utc|gmt)$/i };

  function check(method, locales, options) {
    const [locale = "en-US"] = [locales ?? []].flat();
    if (!/^en(-US)?$/i.test(locale)) {
      throw new RangeError(`${method}: the locale "${locale}" is not available; only en-US is`);
    }
    for (const [name, value] of Object.entries(options ?? {})) {
      if (value !== undefined && !DEFAULTS[name]?.test(value)) {
        throw new RangeError(`${method}: the option ${name}: ${JSON.stringify(value)} is not available`);
      }
    }
  }

  function replace(prototype, method, format) {
    const plain = prototype[method];
    prototype[method] = function (locales, options) {
      if (locales === undefined && options === undefined) return plain.call(this);
      check(method, locales, options);
      return format(this);
    };
  }

  const pad = (number) => `${number}`.padStart(2, "0");
  const day = (date) => `${date.getUTCMonth() + 1}/${date.getUTCDate()}/${date.getUTCFullYear()}`;
  const time = (date) => {
    const hours = date.getUTCHours();
    return `${hours % 12 || 12}:${pad(date.getUTCMinutes())}:${pad(date.getUTCSeconds())} ${hours < 12 ? "AM" : "PM"}`;
  };
  const ifValid = (format) => (date) => (Number.isNaN(date.getTime()) ? "Invalid Date" : format(date));
  replace(Date.prototype, "toLocaleDateString", ifValid(day));
  replace(Date.prototype, "toLocaleTimeString", ifValid(time));
  replace(
    Date.prototype,
    "toLocaleString",
    ifValid((date) => `${day(date)}, ${time(date)}`),
  );

  const grouped = (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ",");
  function decimal(number) {
    if (!Number.isFinite(number)) return `${number}`.replace("Infinity", "∞");
    if (Number.isInteger(number)) return grouped(`${BigInt(number)}`);
    const [whole, fraction] = number.toFixed(3).split(".");
    return `${grouped(whole)}.${fraction}`.replace(/\.?0*$/, "");
  }
  replace(Number.prototype, "toLocaleString", (number) => decimal(number.valueOf()));
  replace(BigInt.prototype, "toLocaleString", (number) => grouped(`${number}`));
  replace(Array.prototype, "toLocaleString", (items) => items.map((item) => item?.toLocaleString("en-US")).join(","));
  replace(String.prototype, "toLocaleLowerCase", (text) => text.toLowerCase());
  replace(String.prototype, "toLocaleUpperCase", (text) => text.toUpperCase());

  const compare = String.prototype.localeCompare;
  String.prototype.localeCompare = function (other, locales, options) {
    if (locales !== undefined || options !== undefined) {
      throw new RangeError("localeCompare: no locale is available; without one it compares code points");
    }
    return compare.call(this, other);
  };

  return {};
};
