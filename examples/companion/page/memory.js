// The dialog that shows what a character remembers, and lets the user erase it.

import { api } from "./api.js";
import { $, element } from "./dom.js";

const CUE = /(\[[^\]]{1,30}\])/;
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export async function showMemory({ id, name }) {
  const path = `characters/${id}/memory`;
  $("memory-title").textContent = `What ${name} remembers`;
  list(await api("GET", path));
  $("forget").onclick = async () => {
    if (!confirm(`${name} will forget all your calls. This can't be undone.`)) return;
    try {
      await api("DELETE", path);
      list([]);
    } catch (error) {
      alert(error.message);
    }
  };
  $("memory").showModal();
  $("past-calls").scrollTop = $("past-calls").scrollHeight;
}

function list(calls) {
  const rows = calls.flatMap(({ started_at, messages }) => [
    element("h3", "", dates.format(started_at * 1000)),
    ...messages.map(bubble),
  ]);
  $("past-calls").replaceChildren(...rows);
  $("forget").disabled = !calls.length;
}

/** The history keeps a reply's cues, so they are shown, but faintly. */
function bubble({ role, content }) {
  const parts = content.split(CUE).map((part, at) => (at % 2 ? element("i", "cue", part) : part));
  return element("p", role, ...parts);
}
