// Reads the listen call, and connects again from where it was.

import { ApiError } from "../api.js";
import { messageOf } from "../ui/parts.js";
import { sleep } from "../ui/poll.js";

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

/**
 * @param {import("../api.js").Client} api
 * @param {Query} query
 * @param {{cursor: string}} position moves on as lines are read
 * @param {AbortSignal} signal
 * @param {{heard(lines: Api.ListenLine[]): void, state(state: string, problem?: string): void}} view
 */
export async function listen(api, query, position, signal, view) {
  while (!signal.aborted) {
    try {
      const response = await api.call("GET", "listen", {
        query: { ...query, ...position, ping: 15 },
        signal,
        stream: true,
      });
      await readLines(response, (lines) => {
        if (signal.aborted) return;
        position.cursor = lines.findLast(({ Cursor }) => Cursor)?.Cursor ?? position.cursor;
        view.state("listening");
        view.heard(lines);
      });
      if (!signal.aborted) view.state("connecting");
    } catch (error) {
      if (signal.aborted) return;
      const lasting = error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;
      view.state(lasting ? "stopped" : "connecting", messageOf(error));
      if (lasting) return;
    }
    await sleep(2000);
  }
}
