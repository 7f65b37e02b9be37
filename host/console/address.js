// The console's addresses: `#/t/TENANT/PAGE[/NAME]` and `#/operator/PAGE`.

import { queryString } from "./api.js";

const ADDRESS = /^#\/(?:t\/([a-z0-9-]+)|operator)(?:\/([a-z-]+)(?:\/([a-z0-9-]+))?)?(?:\?(.*))?$/;

/** @param {string | null} tenant @param {string} path @param {Query} query */
export function linkTo(tenant, path, query = {}) {
  return `#/${tenant ? `t/${tenant}` : "operator"}/${path}${queryString(query)}`;
}

/** Its names hold nothing that could change the path of a call. */
export function currentAddress() {
  const [, tenant = null, path, name, search] = ADDRESS.exec(location.hash) ?? [];
  return { tenant, path, name, search };
}
