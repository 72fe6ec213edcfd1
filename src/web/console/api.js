// Calls to the daemon's JSON API. The token lives in this tab alone, and is sent only where this code sends it.

const TOKEN = "eigenfaced.token";

export const session = {
  token: () => sessionStorage.getItem(TOKEN),
  /** @param {string} token */
  start: (token) => sessionStorage.setItem(TOKEN, token),
  end: () => sessionStorage.clear(),
  /** Runs when the daemon refuses the session's token. */
  onRefused: () => {},
};

export class ApiError extends Error {
  /** @param {{code: string, message: string}} failure */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {...string} codes
 */
export function hasCode(error, ...codes) {
  return error instanceof ApiError && codes.includes(error.code);
}

/** @typedef {{signal?: AbortSignal, token?: string, image?: Blob}} Options */

/**
 * With an `image`, that is the body and the fields go in the query.
 * @param {keyof Answers} method
 * @param {Record<string, any>} fields
 * @param {Options} options
 */
async function post(method, fields, { signal, token, image }) {
  const query = image ? `?${new URLSearchParams(fields)}` : "";
  const response = await fetch(`eigenface.v1.${method}${query}`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${token ?? session.token()}`,
      "content-type": image ? "application/octet-stream" : "application/json",
      // Behind a load balancer, the next replica must show what the last one was told.
      "eigenfaced-min-revision": "latest",
    },
    body: image ?? JSON.stringify(fields),
    signal,
  }).catch((error) => {
    if (signal?.aborted) throw error;
    throw new ApiError({ code: "unavailable", message: "The daemon did not answer. Is it running?" });
  });
  if (response.ok) return response;
  if (response.status === 401 && token === undefined) session.onRefused();
  const fallback = { code: "unknown", message: `The server answered with HTTP status ${response.status}.` };
  throw new ApiError(await response.json().catch(() => fallback));
}

/**
 * @template {keyof Answers} Method
 * @param {Method} method
 * @param {object} fields
 * @param {Options} options
 * @returns {Promise<Answers[Method]>}
 */
export async function call(method, fields = {}, options = {}) {
  return (await post(method, fields, options)).json();
}

/**
 * Gives the pages of a list, one call each.
 * @template {keyof Answers} Method
 * @param {Method} method
 * @param {object} fields
 * @param {Options} options
 * @returns {AsyncGenerator<Answers[Method]>}
 */
export async function* pages(method, fields, options) {
  let pageToken = "";
  do {
    const page = await call(method, { ...fields, pageToken }, options);
    yield page;
    pageToken = /** @type {Paged} */ (page).nextPageToken;
  } while (pageToken);
}

/**
 * Resolves once the daemon has accepted a streaming call.
 * @template {keyof Answers} Method
 * @param {Method} method
 * @param {object} fields
 * @param {Options} options
 * @returns {Promise<AsyncGenerator<Answers[Method]>>}
 */
export async function stream(method, fields, options) {
  return messages(await post(method, fields, options));
}

/** @param {Response} response */
async function* messages({ body }) {
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const message = JSON.parse(line);
      if (message.error) throw new ApiError(message.error);
      yield message;
    }
  }
}

/**
 * The collection, unless its first enrolment is still to come.
 * @param {Page} page
 */
export async function findCollection({ collection, signal }) {
  try {
    return (await call("Gallery/GetCollection", { collection }, { signal })).collection;
  } catch (error) {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  }
}
