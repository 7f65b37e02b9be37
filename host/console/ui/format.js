// Numbers and times for people.

import { h } from "./dom.js";
import { exactDuration } from "./units.js";

/** @param {number} value */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

/** @param {number} value */
export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {string} code such as `dead_letter` */
export const words = (code) => code.replaceAll("_", " ");

/** The server's messages start in lower case, and have no full stop. @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const step = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${number(value / 1024 ** step)} ${units[step]}`;
}

/** A measured time, to its two largest units: `1 day 23 h`. A setting is written with `exactDuration`.
 * @param {number} seconds
 */
export function duration(seconds) {
  const step = seconds < 3600 ? 1 : seconds < 86_400 ? 60 : 3600;
  return exactDuration(Math.round(Math.max(seconds, 0) / step) * step);
}

export const localZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Such as `29 Nov 2026, 04:00:00 UTC`. @param {string} time @param {string} [timeZone] the browser's by default */
export function dateText(time, timeZone) {
  return new Date(time).toLocaleString("en-GB", {
    timeZone,
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    timeZoneName: "short",
  });
}

/** The date and the time to the second, with the zone. @param {string} time */
export const dateTime = (time) => h("time", { datetime: time }, dateText(time));

/** The value of a `datetime-local` field. @param {string} time */
export function localTime(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

/** @param {string} time */
function agoText(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  if (Math.abs(seconds) < 5) return "just now";
  if (seconds < 0) return `in ${duration(-seconds)}`;
  return `${duration(seconds < 60 ? seconds : seconds - (seconds % 60))} ago`;
}

/** `keepTimesCurrent` updates it. @param {string | null | undefined} time */
export function ago(time) {
  return time ? h("time", { class: "ago", datetime: time, title: dateText(time) }, agoText(time)) : "never";
}

export function keepTimesCurrent() {
  setInterval(() => {
    if (document.hidden) return;
    for (const element of document.querySelectorAll("time.ago")) {
      const text = agoText(element.getAttribute("datetime") ?? "");
      if (element.textContent !== text) element.textContent = text;
    }
  }, 5000);
}

/** The time of day, to the millisecond. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const text = `${date.toLocaleTimeString("en-GB")}.${String(date.getMilliseconds()).padStart(3, "0")}`;
  return h("time", { datetime: time, title: dateText(time) }, text);
}

/** @param {string} name such as `s3:ObjectCreated:Put` */
export const eventName = (name) => name.replace(/^s3:/, "");

/** Uses `bdi`, so that a right-to-left key cannot reorder the text around it. @param {{bucket: string, key: string}} event */
export function objectName({ bucket, key }) {
  return h("bdi", { class: "object" }, h("span", { class: "muted" }, `${bucket}/`), key);
}
