// Looks at a page in light, in dark and at phone width. With CONSOLE_SCREENSHOTS, it saves pictures in that directory.

import axe from "axe-core";

const { CONSOLE_SCREENSHOTS: pictures } = process.env;
const LOOKS = [
  ["phone", "light", { width: 375, height: 800 }],
  ["dark", "dark", { width: 1280, height: 800 }],
  ["light", "light", { width: 1440, height: 900 }],
];

/** Runs in the page. It returns the texts that are broken into lines of a few letters. */
function squeezedTexts() {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = document.createRange();
  const found = [];
  while (texts.nextNode()) {
    const { data, parentElement } = texts.currentNode;
    if (parentElement.closest("pre, .unseen")) continue;
    range.selectNode(texts.currentNode);
    const lines = new Set([...range.getClientRects()].map(({ top }) => top)).size;
    if (lines > data.trim().split(" ").length && data.length / lines < 8 && lines > 2) found.push(data);
    else if (lines > 1 && /^\w{2,12}$/.test(data)) found.push(data);
  }
  return found;
}

/** `inspect` adds to `faults` what axe finds, sideways scrolling, and texts that are squeezed. */
export function inspector(page) {
  const faults = [];
  const inspect = async (name) => {
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    const isDialog = (await page.getByRole("dialog").count()) > 0;
    for (const [look, colorScheme, viewport] of LOOKS) {
      // The empty pages have the same few colours, so one of them stands for all.
      if (look === "dark" && !pictures && /^empty-(?!sources)/.test(name)) continue;
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.setViewportSize(viewport);
      // Only the colours differ in the dark.
      const options = {
        preload: false,
        resultTypes: ["violations"],
        runOnly: look === "dark" ? ["color-contrast"] : ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
      };
      const { violations } =
        look === "phone"
          ? { violations: [] }
          : await page.evaluate(
              (given) => window.axe.run(document.querySelector("dialog[open]") ?? document, given),
              options,
            );
      faults.push(
        ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}, ${look}: ${id}: ${html}`)),
      );
      const wide = await page.evaluate(() =>
        [...document.querySelectorAll("html, dialog")].some((box) => box.scrollWidth > box.clientWidth),
      );
      if (wide) faults.push(`${name}, ${look}: scrolls sideways`);
      faults.push(...(await page.evaluate(squeezedTexts)).map((text) => `${name}, ${look}: squeezes ${text}`));
      if (pictures)
        await page.screenshot({ path: `${pictures}/${name}-${look}.png`, fullPage: look !== "light" && !isDialog });
    }
  };
  return { inspect, faults };
}
