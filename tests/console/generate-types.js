// Prints the schemas of the OpenAPI file as the TypeScript namespace `Api`.

import { readFileSync } from "node:fs";
import { compile } from "json-schema-to-typescript";

/** Adjusts one schema to what the generator can read. */
function adjusted(_, schema) {
  // The generator would make a copy of a type for each reference that has a description of its own.
  if (schema?.$ref) return { $ref: schema.$ref.replace("/components/schemas/", "/definitions/") };
  const isFreeForm = [schema?.type].flat().includes("object") && !schema.properties && !schema.patternProperties;
  return isFreeForm ? { additionalProperties: true, ...schema } : schema;
}

const { components } = JSON.parse(readFileSync(new URL("../../docs/openapi.json", import.meta.url), "utf8"), adjusted);
const root = { type: "object", definitions: components.schemas };
const options = { additionalProperties: false, bannerComment: "", format: false, unreachableDefinitions: true };
const types = await compile(root, "Schemas", options);

// Each type would end in a remark on where the generator found it.
const remark = /( \*\n)? \* This interface was referenced by .*\n \* via the .*\n/g;
const body = types
  .replace(/^export interface Schemas \{\s*\}\n/m, "")
  .replace(remark, "")
  .replaceAll("/**\n */\n", "")
  .replace(/^export /gm, "");
console.log(`// What the API takes and answers. \`scripts/generate\` writes this file, so do not edit it.

declare namespace Api {
${body}}`);
