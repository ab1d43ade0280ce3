// The Status tab: shows the server's metrics, and refreshes them while the tab is visible.

import { $, element } from "./dom.js";
import { access } from "./key.js";
import { request } from "./client/request.js";
import { explain, setText, t } from "./languages/translations.js";

const REFRESH_MS = 2000;
const TIMEOUT_MS = 5000; // A supervisor takes 4 s to answer if one of its workers hangs.
const ROWS = {
  first_audio: "First audio",
  voice_to_voice: "Voice to voice",
  barge_in: "Barge-in",
  endpoint: "End of turn",
  stt: "Transcription",
  llm: "Language model",
  tts: "Synthesis",
  playout: "Playout",
  speech_first_audio: "Speech API",
  loop_lag: "Event-loop lag",
};
const PROBLEMS = {
  invalid_api_key: "The status needs the server's own key.",
  server_unreachable: "The server is not answering, so there are no figures. Trying again.",
};
const SILENT_WORKERS = "Workers that are not answering: {}. Their figures are missing or old.";

let timer;
let round = 0; // An answer to an earlier round's request is ignored.

export function watch(on) {
  clearTimeout(timer);
  round++;
  show({}); // The figures from when the tab was last open are old.
  if (on) refresh(round);
}

async function refresh(mine) {
  const answer = await request(access, "status", { timeoutMs: TIMEOUT_MS })
    .then(async (response) => ({ status: await response.json() }))
    .catch((error) => ({ problem: error.status ? error : { code: "server_unreachable" } }));
  if (mine !== round) return;
  show(answer);
  timer = setTimeout(() => refresh(mine), REFRESH_MS);
}

function show({ status, problem }) {
  const streams = status?.speech_streams;
  showLine("status-problem", problem || status?.silent_workers, () => {
    if (status) return t(SILENT_WORKERS, status.silent_workers);
    return problem.code in PROBLEMS ? t(PROBLEMS[problem.code]) : explain(problem);
  });
  showLine("load", status, () => t("Calls: {}", `${status.calls} / ${status.max_calls}`));
  showLine("speech-load", streams >= 0, () => t("Speech streams: {}", streams));
  const rows = Object.entries(status ? ROWS : {});
  $("figures").replaceChildren(...rows.map(([name, label]) => row(label, status.times_ms[name])));
  $("figures").closest("table").hidden = !status;
}

function showLine(id, isShown, write) {
  setText($(id), isShown ? write : () => "").hidden = !isShown;
}

function row(label, times) {
  const heading = setText(Object.assign(element("th"), { scope: "row" }), () => t(label));
  const cell = (column) => element("td", "", times ? Math.round(times[column]) : "–");
  return element("tr", "", heading, ...["p50", "p95", "p99", "count"].map(cell));
}
