// Holds the API key or client secret, from `#key=...`. A URL's fragment never reaches server logs.

const STORED = "voxline-key";

/** The page's server and key, for `request` and `openSocket`. It dispatches `change`. */
export const access = Object.assign(new EventTarget(), {
  server: new URL(".", document.baseURI).href,
  key: sessionStorage.getItem(STORED) ?? undefined,
});

/** Takes a key as it is, or a link that ends in one. */
export function setKey(given) {
  const linked = given.match(/#key=(.*)/)?.[1];
  access.key = (linked === undefined ? given : unescaped(linked)).trim();
  sessionStorage.setItem(STORED, access.key);
  access.dispatchEvent(new Event("change"));
}

/** Decodes %-escapes and nothing else: unlike in a query, "+" and "&" belong to the key. */
function unescaped(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // The key has a "%" of its own.
  }
}

function readLink() {
  if (!location.hash.startsWith("#key=")) return;
  setKey(location.hash);
  history.replaceState(null, "", location.href.split("#")[0]);
}

readLink();
addEventListener("hashchange", readLink);
