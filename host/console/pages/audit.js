// Who changed what.

import { h } from "../ui/dom.js";
import { ago } from "../ui/format.js";
import { paged } from "../ui/paged.js";
import { empty, header, tag } from "../ui/parts.js";

/** @param {Place} place */
export async function auditPage(place) {
  /** @param {Api.AuditEntry} entry */
  const line = ({ at, tenant, actor, action, resource }) =>
    h(
      "div",
      { class: "entry line" },
      tag(action),
      h("span", { class: "object" }, !place.tenant && tenant && h("span", { class: "muted" }, `${tenant}: `), resource),
      h("small", {}, actor),
      h("small", { class: "when" }, ago(at)),
    );
  const found = await paged(place, "audit", {}, line);
  return [
    header("Audit log", "Who changed what, newest first."),
    found.isEmpty
      ? empty("history", "No changes yet", "Save a source, a target or a rule, and it is listed here.")
      : found.node,
  ];
}
