// The pages, and who has which.

import { currentAddress, linkTo } from "./address.js";
import { Client } from "./api.js";
import { alertsPage } from "./pages/alerts.js";
import { auditPage } from "./pages/audit.js";
import { claimsPage } from "./pages/claims.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { eventsPage } from "./pages/events.js";
import { healthPage } from "./pages/health.js";
import { keysPage } from "./pages/keys.js";
import { livePage } from "./pages/live.js";
import { modulesPage } from "./pages/modules.js";
import { overviewPage } from "./pages/overview.js";
import { rulesPage } from "./pages/rules.js";
import { sourcesPage } from "./pages/sources.js";
import { targetsPage } from "./pages/targets.js";
import { tenantsPage } from "./pages/tenants.js";
import { usagePage } from "./pages/usage.js";
import { workbenchPage } from "./workbench/page.js";

/**
 * @typedef {object} Page
 * @property {string} path
 * @property {string} title
 * @property {import("./ui/icons.js").IconName} icon
 * @property {(place: Place) => Promise<Child>} show
 * @property {string} [group] the heading that comes before it in the menu
 */

/** @type {Page} */
const WORKBENCH = { path: "workbench", title: "Workbench", icon: "flask", show: workbenchPage };

/** @type {[Page, ...Page[]]} */
const TENANT = [
  { path: "overview", title: "Overview", icon: "home", show: overviewPage },
  { ...WORKBENCH, group: "Route" },
  { path: "rules", title: "Rules", icon: "funnel", show: rulesPage },
  { path: "sources", title: "Sources", icon: "bucket", show: sourcesPage },
  { path: "targets", title: "Targets", icon: "send", show: targetsPage },
  { path: "modules", title: "Modules", icon: "box", show: modulesPage },
  { path: "events", title: "Events", icon: "search", show: eventsPage, group: "Watch" },
  { path: "live", title: "Live tail", icon: "pulse", show: livePage },
  { path: "dead-letters", title: "Dead letters", icon: "alert", show: deadLettersPage },
  { path: "alerts", title: "Alerts", icon: "bell", show: alertsPage },
  { path: "keys", title: "Keys", icon: "key", show: keysPage, group: "Account" },
  { path: "usage", title: "Usage and limits", icon: "chart", show: usagePage },
  { path: "audit", title: "Audit log", icon: "history", show: auditPage },
];

/** @type {[Page, ...Page[]]} */
const OPERATOR = [
  { path: "health", title: "Health", icon: "pulse", show: healthPage },
  { path: "alerts", title: "Alerts", icon: "bell", show: alertsPage },
  { path: "tenants", title: "Tenants", icon: "people", show: tenantsPage },
  { path: "claims", title: "Claims", icon: "flag", show: claimsPage },
  { path: "usage", title: "Usage", icon: "chart", show: usagePage },
  { path: "keys", title: "Operator keys", icon: "key", show: keysPage },
  { path: "audit", title: "Audit log", icon: "history", show: auditPage },
  { path: "sources", title: "Sources", icon: "bucket", show: sourcesPage, group: "Shared" },
  { path: "targets", title: "Targets", icon: "send", show: targetsPage },
  { path: "modules", title: "Modules", icon: "box", show: modulesPage },
  { path: "events", title: "Invalid records", icon: "search", show: eventsPage },
];

/** @param {Api.Caller} caller @param {string | null} tenant @returns {[Page, ...Page[]]} */
export function pagesFor(caller, tenant) {
  if (caller.role === "test") return [WORKBENCH];
  return tenant ? TENANT : OPERATOR;
}

/** An address that names no page of this caller leads to its first one. @param {Api.Caller} caller */
export function resolve(caller) {
  const { tenant: named, path, name, search } = currentAddress();
  const tenant = caller.tenant ?? named;
  const pages = pagesFor(caller, tenant);
  const found = pages.find((page) => named === tenant && page.path === path);
  const page = found ?? pages[0];
  if (!found) history.replaceState(null, "", linkTo(tenant, page.path));
  return {
    page,
    caller,
    tenant,
    api: new Client(tenant),
    canWrite: caller.role === null || caller.role === "write",
    name: found && name,
    query: new URLSearchParams(found && search),
    /** @param {string} to @param {Query} [query] */
    link: (to, query) => linkTo(tenant, to, query),
  };
}
