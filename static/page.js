// Sets up the page's language, its tabs, and the form that asks for a key.

import { availability } from "./availability.js";
import "./call/call.js";
import { $ } from "./dom.js";
import { setKey } from "./key.js";
import * as speak from "./speak/speak.js";
import { watch } from "./status.js";
import { collectText, explain, isChinese, setLanguage, setText } from "./languages/translations.js";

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

function showLanguage(chinese) {
  setLanguage(chinese);
  const other = chinese ? ["en", "English"] : ["zh-Hans", "中文"];
  Object.assign($("language"), { search: `lang=${other[0]}`, lang: other[0], text: other[1] });
}

function switchLanguage(click) {
  click.preventDefault(); // Loading the page again would end the call, and lose what was typed.
  history.replaceState(null, "", $("language").search + location.hash);
  showLanguage(!isChinese);
}

function showKeyForm() {
  const { problem } = availability;
  $("key-form").hidden = problem?.status !== 401;
  setText($("key-problem"), () => ($("key-form").hidden ? "" : explain(problem)));
}

collectText(document.body);
showLanguage(isChinese);
$("language").onclick = switchLanguage;
$("key-form").onsubmit = (submit) => {
  submit.preventDefault();
  if ($("key").value.trim()) setKey($("key").value);
  $("key").value = "";
};
availability.addEventListener("change", showKeyForm);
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
availability.watch();
