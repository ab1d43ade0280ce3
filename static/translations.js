// Chinese translations of the page's text, keyed by the English.

import { SPEAK_AND_STATUS } from "./translations-speak.js";

const CHINESE = {
  ...SPEAK_AND_STATUS,
  Voice: "声音",
  Call: "通话",
  Speak: "朗读",
  "Status": "状态",
  "Reconnecting": "正在重连",
  "The network changed. The conversation is kept.": "网络发生了变化，对话会保留。",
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
  "The server can't be reached. Is it running?": "无法连接服务器。它在运行吗？",
  "The browser blocked sound. Click again.": "浏览器阻止了声音播放，请再点一次。",
};

// Full translations of error messages, keyed by error code.
const PROBLEMS = {
  idle: "很久没有人说话，通话已结束。",
  too_long: "通话已达到服务器允许的最长时间。",
  shutdown: "服务器正在重启，请稍后再拨。",
  needs_key: "此服务器需要密钥。请用以 #key= 加有效密钥结尾的链接打开本页。",
  microphone_denied: "麦克风被禁用。请在地址栏中允许本站使用麦克风，然后重新通话。",
  no_microphone: "没有找到麦克风。请连接麦克风后重新通话。",
  needs_https: "浏览器只允许在 HTTPS 或 localhost 下使用麦克风。请用 https:// 地址或 http://localhost 打开本页。",
  server_unreachable: CHINESE["The server can't be reached. Is it running?"],
  sound_blocked: CHINESE["The browser blocked sound. Click again."],
  connection_lost: "与服务器的连接已断开。",
  connection_failed: "WebRTC 和 WebSocket 都无法连通：请检查防火墙或代理。",
  not_ready: "服务器正在加载模型，请稍后再试。",
  nothing_to_say: "文本中没有可以朗读的内容。",
};
// Headings for errors whose English message follows them, since it names the cause.
const HEADINGS = {
  microphone_failed: "无法打开麦克风",
  unsupported_script: "这个声音无法朗读部分文字",
  text_too_long: "文本太长",
  too_many_calls: "服务器繁忙",
  llm_failed: "语言模型出错",
  agent_failed: "助手出错",
  stt_failed: "语音识别出错",
  tts_failed: "语音合成出错",
  tts_fallback: "已改用备用声音",
};

const asked = new URLSearchParams(location.search).get("lang") ?? navigator.language;
export const isChinese = asked.toLowerCase().startsWith("zh");

export function t(english, value) {
  return ((isChinese && CHINESE[english]) || english).replace("{}", value);
}

export function explain({ code, message }) {
  if (!isChinese) return message;
  return PROBLEMS[code] ?? `${HEADINGS[code] ?? "出错了"}：${message}`;
}

/** Translates the text and labels of the HTML under `root`. */
export function translate(root) {
  if (!isChinese) return;
  document.documentElement.lang = "zh-Hans";
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { currentNode: node } = texts;
    node.data = node.data.replace(node.data.trim(), t(node.data.trim()));
  }
  for (const name of ["aria-label", "placeholder", "data-empty"]) {
    for (const element of root.querySelectorAll(`[${name}]`)) {
      element.setAttribute(name, t(element.getAttribute(name)));
    }
  }
}
