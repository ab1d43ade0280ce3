// The page's language, and the Chinese for its text, keyed by the English.

import { PROBLEMS } from "./problems.js";
import { SPEAK_AND_STATUS } from "./translations-speak.js";

const CHINESE = {
  ...SPEAK_AND_STATUS,
  Voice: "声音",
  Call: "通话",
  Speak: "朗读",
  "Status": "状态",
  "Reconnecting": "正在重连",
  "The server is not answering. Trying for 30 seconds.": "服务器没有响应，将持续尝试 30 秒。",
  "This device is offline. Trying for 30 seconds.": "此设备已离线，将持续尝试 30 秒。",
  "Reaching the server.": "正在连接服务器。",
  Unavailable: "暂不可用",
  "Waiting for the server.": "正在等待服务器恢复。",
  "Key needed": "需要密钥",
  "Enter a key above to call.": "请先在上方输入密钥。",
  "Key or link": "密钥或链接",
  "Use key": "使用密钥",
  "Default voice": "默认声音",
  "No microphone": "麦克风不可用",
  "Speak when the agent has finished.": "请等助手说完再讲。",
  "Hold the button to talk.": "按住按钮说话。",
  "cut by a failure": "因故障中断",
  "cut at the length limit": "因长度限制中断",
  "partly not spoken": "部分内容未朗读",
  "WebRTC is blocked here, so the call uses a WebSocket, with a little more delay.": "当前网络不通 WebRTC，通话改用 WebSocket，延迟会稍高。",
  "Hang up": "挂断",
  Mute: "静音",
  "Hold to talk": "按住说话",
  "Push to talk": "按键说话",
  You: "你",
  Agent: "助手",
  Conversation: "对话",
  Transcript: "对话记录",
  Message: "消息",
  "Or type a message": "也可以输入消息",
  "Type something for the agent to say": "输入要让助手说的话",
  Send: "发送",
  Ready: "就绪",
  "Click Call and ask something.": "点击“通话”，然后提问。",
  "Warming up": "正在预热",
  "The server is loading its models.": "服务器正在加载模型。",
  Connecting: "正在连接",
  "Allow the microphone if the browser asks.": "如果浏览器询问，请允许使用麦克风。",
  Listening: "正在听",
  "Go ahead and speak.": "请讲。",
  Thinking: "正在想",
  "Working on an answer.": "正在准备回答。",
  Speaking: "正在说",
  "Just talk to interrupt.": "直接说话即可打断。",
  "Call ended": "通话已结束",
  "Click Call to start again.": "点击“通话”重新开始。",
  "Text only": "仅文字",
  "Type a message. To talk, hang up and click Call.": "请输入消息。如需说话，请挂断后点击“通话”。",
  Muted: "已静音",
  "The agent can't hear you.": "助手听不到你的声音。",
  "Let go when you have finished.": "说完后松开。",
  "Hold the button or the space bar to talk.": "按住按钮或空格键说话。",
  "What you and the agent say appears here, with the time that each answer took.":
    "你和助手的对话会显示在这里，并附上每次回答的用时。",
  interrupted: "已打断",
  "End of turn": "判断说完",
  Transcription: "语音识别",
  "Language model": "语言模型",
  Speech: "语音合成",
  Playout: "播放",
  "Something went wrong ({}). Try again.": "出错了（{}），请重试。",
};

const ATTRIBUTES = ["aria-label", "placeholder", "data-empty"];

const asked = new URLSearchParams(location.search).get("lang") ?? navigator.language;
export let isChinese = asked.toLowerCase().startsWith("zh");

const fromHtml = []; // Each text node and attribute of the HTML, with its English.
const writers = new WeakMap();

export function t(english, value) {
  return ((isChinese && CHINESE[english]) || english).replace("{}", () => value);
}

/** Returns a message for users about an error, which is chosen by its code. */
export function explain({ code, message }) {
  if (code === "refused_by_agent") return message; // The agent has worded it for its caller.
  return PROBLEMS[code]?.[Number(isChinese)] ?? t("Something went wrong ({}). Try again.", code);
}

/** Sets an element's text to what `write` returns, now and whenever the language changes. */
export function setText(element, write) {
  writers.set(element, write);
  const text = write();
  if (element.textContent !== text) element.textContent = text; // A screen reader would repeat it.
  return element;
}

/** Notes the English text and labels of the HTML. Call it before any user's text is shown. */
export function collectText(root) {
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) fromHtml.push([texts.currentNode, texts.currentNode.nodeValue]);
  for (const name of ATTRIBUTES) {
    for (const element of root.querySelectorAll(`[${name}]`)) {
      fromHtml.push([element.getAttributeNode(name), element.getAttribute(name)]);
    }
  }
}

/** Translates the page in place, so that a call and any typed text are kept. */
export function setLanguage(chinese) {
  isChinese = chinese;
  document.documentElement.lang = chinese ? "zh-Hans" : "en";
  for (const [node, english] of fromHtml) {
    node.nodeValue = english.replace(english.trim(), t(english.trim()));
  }
  for (const element of document.querySelectorAll("body *")) {
    if (writers.has(element)) element.textContent = writers.get(element)();
  }
  dispatchEvent(new Event("translated"));
}
