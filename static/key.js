// Reads the API key or client secret from `#key=...`. A URL's fragment never reaches server logs.

const given = new URLSearchParams(location.hash.slice(1)).get("key");
if (given) {
  sessionStorage.setItem("voxline-key", given);
  history.replaceState(null, "", location.href.split("#")[0]);
}
addEventListener("hashchange", () => location.hash.startsWith("#key=") && location.reload());

export const key = sessionStorage.getItem("voxline-key") ?? undefined;
