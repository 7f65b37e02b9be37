// The console's addresses: `#/t/TENANT/PAGE[/NAME]` and `#/operator/PAGE`.

import { queryString } from "./api.js";

const ADDRESS = /^#\/(?:t\/([a-z0-9-]+)|operator)(?:\/([a-z-]+)(?:\/([a-z0-9-]+))?)?(?:\?(.*))?$/;

/** @param {string | null} tenant @param {string} path @param {Query} query */
export function linkTo(tenant, path, query = {}) {
  return `#/${tenant ? `t/${tenant}` : "operator"}/${path}${queryString(query)}`;
}

/** `ADDRESS` allows only letters, digits and hyphens in names, so they are safe in the path of an API call. */
export function currentAddress() {
  const [, tenant = null, path, name, search] = ADDRESS.exec(location.hash) ?? [];
  return { tenant, path, name, search };
}
