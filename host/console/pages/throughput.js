// A target's deliveries a second, from samples of its counter.

import { area } from "../ui/chart.js";
import { number } from "../ui/format.js";

const SPAN_SECONDS = 120;

/** By target, so that a chart outlasts a visit to another page. @type {Map<string, {at: number, delivered: number}[]>} */
const SAMPLES = new Map();

/** Adds a sample, and draws. @param {string} target @param {number} delivered */
export function throughput(target, delivered) {
  const now = performance.now() / 1000;
  // Two samples close together would show a burst as a huge rate.
  const earlier = (SAMPLES.get(target) ?? []).filter(({ at }) => now - at <= SPAN_SECONDS && now - at > 0.5);
  const samples = [...earlier, { at: now, delivered }];
  SAMPLES.set(target, samples);
  const points = samples.flatMap((sample, index) => {
    const before = samples[index - 1];
    if (!before) return [];
    // The counter may start again from 0.
    const sent = sample.delivered - (sample.delivered < before.delivered ? 0 : before.delivered);
    return [before, sample]
      .slice(index > 1 ? 1 : 0)
      .map(({ at }) => ({ age: now - at, value: sent / (sample.at - before.at) }));
  });
  /** @param {number} rate */
  const format = (rate) => `${number(rate)}/s`;
  return { rate: format(points.at(-1)?.value ?? 0), chart: area("Throughput", points, SPAN_SECONDS, format) };
}
