// Signing in, with a one-time link or a token.

import { call, hasCode, session } from "./api.js";
import { fill, h } from "./dom.js";
import { explain } from "./format.js";
import { field, form } from "./widgets.js";

/**
 * Trades the code in the address for a session, and takes it out of the browser's history.
 * @returns {Promise<string>} What went wrong, if anything did.
 */
export async function redeemLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code === null) return "";
  history.replaceState(null, "", location.pathname);
  try {
    session.start((await call("Admin/SignIn", {}, { token: code })).secret);
    return "";
  } catch (error) {
    return hasCode(error, "unauthenticated") ? "That link has expired or was already used." : explain(error);
  }
}

/** A pasted token is not a session, so the daemon refuses to end it and it is only forgotten. */
export async function signOut() {
  await call("Admin/SignOut", {}, { token: session.token() ?? "" }).catch(() => {});
  session.end();
}

/**
 * @param {string} problem
 * @param {() => void} signedIn
 */
export function signInPage(problem, signedIn) {
  const fault = h("p", { class: "fault", role: "alert" }, problem);
  const input = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*[!-~]+\\s*",
  });
  const submit = h("button", { class: "primary" }, "Sign in");

  async function signIn() {
    const token = input.value.trim();
    try {
      await call("Gallery/ListCollections", { pageSize: 1 }, { token });
    } catch (error) {
      // A token that may not list collections is still a token.
      if (!hasCode(error, "permission_denied")) {
        fill(
          fault,
          hasCode(error, "unauthenticated") ? "The daemon does not accept that token." : explain(error),
        );
        return;
      }
    }
    session.start(token);
    signedIn();
  }

  return h(
    "main",
    { class: "sign-in card" },
    h("img", { src: "console/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", { tabindex: -1 }, "Sign in to eigenfaced"),
    fault,
    h("p", {}, "Run this where the daemon runs, and open the link that it prints:"),
    h("pre", {}, "eigenfaced console"),
    form(
      submit,
      signIn,
      field("Or paste a token", input, "It is kept in this tab, until you close it."),
      submit,
    ),
  );
}
