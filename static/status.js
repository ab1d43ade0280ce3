// The Status tab: shows the server's metrics, and refreshes them while the tab is visible.

import { key } from "./key.js";
import { t } from "./translations.js";

const REFRESH_MS = 2000;
const ROWS = {
  first_audio: "First audio",
  voice_to_voice: "Voice to voice",
  barge_in: "Barge-in",
  endpoint: "End of turn",
  stt: "Transcription",
  llm: "Language model",
  tts: "Synthesis",
  playout: "Playout",
  loop_lag: "Event-loop lag",
};

const $ = (id) => document.getElementById(id);
let timer;

export function watch(on) {
  clearInterval(timer);
  if (!on) return;
  timer = setInterval(refresh, REFRESH_MS);
  refresh();
}

async function refresh() {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch("status", { headers }).catch(() => null);
  if (!response?.ok) {
    const refused = "The status needs the server's own key.";
    const gone = "The server can't be reached. Is it running?";
    $("load").textContent = t(response?.status === 401 ? refused : gone);
    return $("figures").replaceChildren();
  }
  const { calls, max_calls: most, times_ms: times } = await response.json();
  $("load").textContent = t("Calls: {}", `${calls} / ${most}`);
  $("figures").replaceChildren();
  for (const [name, label] of Object.entries(ROWS)) {
    const row = $("figures").insertRow();
    row.append(Object.assign(document.createElement("th"), { scope: "row", textContent: t(label) }));
    for (const column of ["p50", "p95", "p99", "count"]) {
      row.insertCell().textContent = times[name] ? Math.round(times[name][column]) : "–";
    }
  }
}
