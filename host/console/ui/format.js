// Numbers and times for people.

import { h } from "./dom.js";

/** @param {number} value */
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

/** @param {number} value */
export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {string} code such as `dead_letter` */
export const words = (code) => code.replaceAll("_", " ");

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const step = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${number(value / 1024 ** step)} ${units[step]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return `${Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 86_400 ? `${Math.floor(seconds / 3600)} h` : count(Math.floor(seconds / 86_400), "day");
}

/** @param {string | null | undefined} time */
export function ago(time) {
  if (!time) return "never";
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const text = seconds < -60 ? `in ${duration(-seconds)}` : seconds < 5 ? "just now" : `${duration(seconds)} ago`;
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, text);
}

/** The time of day, to the millisecond. @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const text = `${date.toLocaleTimeString("en-GB")}.${String(date.getMilliseconds()).padStart(3, "0")}`;
  return h("time", { datetime: time, title: date.toLocaleString() }, text);
}

/** @param {string} name such as `s3:ObjectCreated:Put` */
export const eventName = (name) => name.replace(/^s3:/, "");

/** Isolated, so that a key cannot turn the text around it. @param {{bucket: string, key: string}} event */
export function objectName({ bucket, key }) {
  return h("bdi", { class: "object" }, h("span", { class: "muted" }, `${bucket}/`), key);
}
