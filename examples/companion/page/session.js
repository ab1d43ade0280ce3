// All tabs share one sign-in, so when it changes in one of them, each starts afresh.

const tabs = new BroadcastChannel("session");
tabs.onmessage = () => location.reload();

export function reloadAllTabs() {
  tabs.postMessage("changed");
  location.reload();
}
