// Reads the listen call, and connects again from where it was.

import { hasStatus } from "../api.js";
import { messageOf } from "../ui/parts.js";
import { sleep } from "../ui/poll.js";

const PING_SECONDS = 5;
/** A connection can die without closing. Three missed pings show that. */
const SILENCE_SECONDS = 3 * PING_SECONDS;
const RETRY_MILLISECONDS = 2000;

/** @typedef {"connecting" | "listening" | "paused" | "stopped"} State */
/** @typedef {{heard(lines: Api.ListenLine[]): void, state(state: State, problem?: string): void}} View */

/** @param {Response} response @param {(lines: Api.ListenLine[]) => void} heard */
async function readLines(response, heard) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    heard(lines.filter((line) => line.trim()).map((line) => JSON.parse(line)));
  }
}

/** Reads one connection until it ends or falls silent.
 * @param {import("../api.js").Client} api @param {Query} query @param {AbortSignal} signal
 * @param {(lines: Api.ListenLine[]) => void} heard
 */
async function connect(api, query, signal, heard) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), SILENCE_SECONDS * 1000);
  let timer = watch();
  try {
    const response = await api.call("GET", "listen", {
      query: { ...query, ping: PING_SECONDS },
      signal: AbortSignal.any([signal, silence.signal]),
      stream: true,
    });
    await readLines(response, (lines) => {
      clearTimeout(timer);
      timer = watch();
      heard(lines);
    });
  } catch (error) {
    if (silence.signal.aborted) throw new Error(`Nothing has come from the server for ${SILENCE_SECONDS} s.`);
    // A stream that breaks fails with the browser's own words.
    throw error instanceof TypeError ? new Error("The connection to the server broke.") : error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {import("../api.js").Client} api
 * @param {Query} query
 * @param {{cursor: string}} position moves on as lines are read
 * @param {AbortSignal} signal
 * @param {View} view
 */
export async function listen(api, query, position, signal, view) {
  /** @param {Api.ListenLine[]} lines */
  const heard = (lines) => {
    if (signal.aborted) return;
    position.cursor = lines.findLast(({ Cursor }) => Cursor)?.Cursor ?? position.cursor;
    view.state("listening");
    view.heard(lines);
  };
  while (!signal.aborted) {
    try {
      await connect(api, { ...query, cursor: position.cursor }, signal, heard);
      if (!signal.aborted) view.state("connecting");
    } catch (error) {
      if (signal.aborted) return;
      // Trying again cannot fix a refused filter or token. A suspension or a limit on listeners may end.
      if (hasStatus(error, 400, 401, 422)) return view.state("stopped", messageOf(error));
      view.state("connecting", `${messageOf(error)} The list continues when the connection is back.`);
    }
    await sleep(RETRY_MILLISECONDS);
  }
}
