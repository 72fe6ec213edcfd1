// Enrols a person, then identifies a picture.
//
//   npm install @grpc/grpc-js @grpc/proto-loader
//   EIGENFACED_TOKEN=… node examples/client.mjs PROBE NAME PICTURE...

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

/** @typedef {{ results: { outcome: string, face: string, error: string }[] }} EnrollResponse */
/** @typedef {{ faces: { decision: string, person: string, candidates: { distance: number }[] }[] }} IdentifyResponse */

const [probe, person, ...pictures] = process.argv.slice(2);
if (!probe || pictures.length === 0) {
  console.error("usage: client.mjs PROBE NAME PICTURE...");
  process.exit(2);
}

const definitions = loadSync("eigenface/v1/gallery.proto", {
  includeDirs: [fileURLToPath(new URL("../proto", import.meta.url))],
  enums: String,
  defaults: true,
});
const address = process.env.EIGENFACED_ADDR ?? "127.0.0.1:50051";
// Plaintext, for a daemon on this machine; TLS if EIGENFACED_CA names its certificate.
const authority = process.env.EIGENFACED_CA;
const credentials = authority
  ? grpc.credentials.createSsl(readFileSync(authority))
  : grpc.credentials.createInsecure();
const metadata = new grpc.Metadata();
metadata.set("authorization", `Bearer ${process.env.EIGENFACED_TOKEN}`);

/**
 * @param {string} service
 * @param {string} method
 * @param {object} request
 * @returns {Promise<unknown>}
 */
async function call(service, method, request) {
  const definition = /** @type {grpc.ServiceDefinition} */ (definitions[`eigenface.v1.${service}`]);
  const Service = grpc.makeClientConstructor(definition, service);
  const client = new Service(address, credentials);
  try {
    return await promisify(/** @type {Function} */ (client[method])).call(client, request, metadata);
  } finally {
    client.close();
  }
}

const images = pictures.map((path) => ({ image: readFileSync(path) }));
const { results } = /** @type {EnrollResponse} */ (await call("Gallery", "Enroll", { person, images }));
for (const [index, { outcome, face, error }] of results.entries()) {
  const report = outcome === "OUTCOME_REFUSED" ? `refused: ${error}` : `enrolled as face ${face}`;
  console.log(`${pictures[index]}: ${report}`);
}

const request = { image: readFileSync(probe) };
const { faces } = /** @type {IdentifyResponse} */ (await call("Recognition", "Identify", request));
for (const { decision, person, candidates } of faces) {
  const match = `${person} at distance ${candidates[0]?.distance.toFixed(3)}`;
  console.log(`${probe}: ${decision === "DECISION_MATCH" ? match : "nobody known"}`);
}
