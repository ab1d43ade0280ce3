// Sets up the page's language, tabs and voice list.

import { setWarming, showProblem } from "./call.js";
import { key } from "./key.js";
import * as speak from "./speak.js";
import { watch } from "./status.js";
import { collectText, isChinese, setLanguage } from "./translations.js";

const RETRY_MS = 1500;
const NEEDS_KEY = "This server needs a key. Open it by a link that ends in #key= and a valid one.";

const $ = (id) => document.getElementById(id);
const tabs = [...document.querySelectorAll("[role=tab]")];

/** Shows one tab. A call continues while another tab is shown. */
function show(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    $(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  if (chosen.id === "speak-tab") speak.connect();
  else speak.stop();
  watch(chosen.id === "status-tab");
  const hash = chosen === tabs[0] ? "" : `#${chosen.id.replace("-tab", "")}`;
  history.replaceState(null, "", location.href.split("#")[0] + hash);
}

async function loadVoices() {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch("v1/audio/voices", { headers }).catch(() => null);
  if (response?.status === 401) return showProblem({ code: "needs_key", message: NEEDS_KEY });
  setWarming(response?.status === 503);
  if (!response?.ok) return setTimeout(loadVoices, RETRY_MS);
  const { data } = await response.json();
  const offerStyle = () => ($("style-field").hidden = !data[$("voice").selectedIndex].takes_style);
  $("voice").replaceChildren(...data.map(({ id }) => new Option(id, id)));
  $("voice").disabled = false;
  $("voice").addEventListener("change", offerStyle);
  offerStyle();
}

collectText(document.body);
setLanguage(isChinese);
if (isChinese) Object.assign($("language"), { search: "lang=en", lang: "en", text: "English" });
$("language").onclick = () => void ($("language").hash = location.hash);
for (const [index, tab] of tabs.entries()) {
  tab.onclick = () => show(tab);
  tab.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    show(next);
    next.focus();
  };
}
const linked = tabs.find(({ id }) => `#${id}` === `${location.hash}-tab`);
if (linked) show(linked);
loadVoices();
