// What the page tells its user about each error code, in English and in Chinese.
// The server's own messages are written for programmers, so the page does not show them.

export const PROBLEMS = {
  // The microphone and sound
  needs_https: [
    "Browsers allow the microphone only over HTTPS or on localhost. Open this page at an https:// address or at http://localhost.",
    "浏览器只允许在 HTTPS 或 localhost 下使用麦克风。请用 https:// 地址或 http://localhost 打开本页。",
  ],
  microphone_denied: [
    "The microphone is blocked. Allow it for this site from the address bar, then call again.",
    "麦克风被禁用。请在地址栏中允许本站使用麦克风，然后重新通话。",
  ],
  no_microphone: [
    "No microphone was found. Connect one, then call again.",
    "没有找到麦克风。请连接麦克风后重新通话。",
  ],
  microphone_failed: [
    "The microphone could not be opened. Close other programs that use it, then call again.",
    "无法打开麦克风。请关闭正在使用它的其他程序，然后重新通话。",
  ],
  microphone_lost: [
    "The microphone was disconnected or blocked. Connect or allow it again, or type a message.",
    "麦克风已断开或被禁用。请重新连接或允许使用，也可以输入消息。",
  ],
  microphone_silenced: [
    "Your device has muted the microphone. Unmute it there, or type a message.",
    "你的设备已将麦克风静音。请在设备上取消静音，也可以输入消息。",
  ],
  sound_blocked: ["The browser blocked sound. Click again.", "浏览器阻止了声音播放，请再点一次。"],

  // Access
  needs_key: [
    "This server needs a key. Ask whoever runs it for a link or a key, and paste it here.",
    "此服务器需要密钥。请向管理员索取链接或密钥，并粘贴到这里。",
  ],
  invalid_api_key: [
    "The server does not accept this key. Ask whoever runs it for a new link or key.",
    "服务器不接受此密钥。请向管理员索取新的链接或密钥。",
  ],
  invalid_client_secret: [
    "This link has expired. Ask whoever sent it for a new one.",
    "此链接已过期。请向发送者索取新的链接。",
  ],
  host_not_allowed: [
    "The server does not answer at this address. Ask whoever runs it to set a key.",
    "服务器不接受通过此地址访问。请让管理员设置密钥。",
  ],
  origin_not_allowed: [
    "The server does not take calls from this site. Ask whoever runs it to allow the site.",
    "服务器不接受来自此网站的通话。请让管理员允许此网站。",
  ],

  locked: ["This agent does not allow that change.", "此助手不允许这项更改。"],

  // The server and the connection
  server_unreachable: ["The server can't be reached. Is it running?", "无法连接服务器。它在运行吗？"],
  call_refused: [
    "The server is not answering properly. Try again in a moment.",
    "服务器没有正常响应，请稍后再试。",
  ],
  setup_failed: [
    "The agent could not take the call. Try again. The server's log says why.",
    "助手未能接听，请重试。原因见服务器日志。",
  ],
  not_ready: ["The server is loading its models. Try again soon.", "服务器正在加载模型，请稍后再试。"],
  draining: ["The server is shutting down. Try again in a moment.", "服务器正在关闭，请稍后再试。"],
  too_many_calls: ["The server is busy. Try again in a moment.", "服务器繁忙，请稍后再试。"],
  connection_failed: [
    "Neither WebRTC nor a WebSocket gets through: check for a firewall or a proxy.",
    "WebRTC 和 WebSocket 都无法连通：请检查防火墙或代理。",
  ],
  connection_lost: [
    "The connection to the server was lost, and the conversation has ended. Call again to start a new one.",
    "与服务器的连接已断开，本次对话已结束。请重新通话。",
  ],
  not_connected: ["The call is not connected.", "通话尚未接通。"],
  internal_error: ["Something failed in the server. Try again.", "服务器内部出错，请重试。"],
  idle: ["The call ended because nobody had spoken for a long time.", "很久没有人说话，通话已结束。"],
  too_long: [
    "The call reached the longest time that the server allows.",
    "通话已达到服务器允许的最长时间。",
  ],
  shutdown: [
    "The server was stopped, which ended the call. Call again when it is back.",
    "服务器已停止，通话随之结束。请等它恢复后再拨。",
  ],

  // What the user sent
  text_too_long: ["That text is too long. Send it in parts.", "文本太长，请分几次发送。"],
  empty_text: ["Type some text first.", "请先输入文字。"],
  queue_full: ["Too much is waiting to be said. Try again in a moment.", "等待处理的内容太多，请稍后再试。"],
  rate_limit_exceeded: [
    "That is too much at once. Close any other calls, and try again in a moment.",
    "请求过多。请关闭其他通话，稍后再试。",
  ],
  message_unsent: [
    "Your message may not have arrived. It is back in the box, to send again.",
    "你的消息可能没有送达，已放回输入框，可以重新发送。",
  ],
  input_audio_buffer_commit_empty: [
    "Nothing was heard. Keep holding the button while you speak.",
    "没有听到声音。说话时请一直按住按钮。",
  ],
  unknown_voice: [
    "The server no longer has that voice. Choose another, and try again.",
    "服务器上已没有这个声音。请另选一个后重试。",
  ],
  unsupported_parameter: [
    "The server left out part of what it was sent.",
    "服务器忽略了收到的部分内容。",
  ],

  // The answer
  llm_failed: [
    "The language model did not answer. Try again. The server's log says why.",
    "语言模型没有回答，请重试。原因见服务器日志。",
  ],
  agent_failed: [
    "The agent could not answer. Try again. The server's log says why.",
    "助手未能回答，请重试。原因见服务器日志。",
  ],
  stt_failed: [
    "Speech recognition failed. Say it again, or type a message.",
    "语音识别出错。请再说一遍，或输入消息。",
  ],
  tts_failed: ["The voice failed. Try again, or choose another voice.", "语音合成出错。请重试，或另选一个声音。"],
  tts_fallback: ["The voice failed, so another one is speaking.", "这个声音出错，已改用备用声音。"],
  unsupported_script: [
    "This voice can't read part of the text, and left it out. Try a voice for that language.",
    "这个声音无法朗读部分文字，已将其略过。请换用对应语言的声音。",
  ],
  text_left_out: [
    "Part of the text, such as code, is not for speaking and was left out.",
    "部分内容（如代码）不适合朗读，已略过。",
  ],
  nothing_to_say: ["There was nothing that this voice can say.", "没有这个声音可以朗读的内容。"],
  reply_timeout: ["The answer took too long, and was given up. Try again.", "回答超时，已放弃。请重试。"],
};

// These codes mean the same to a user as one above.
const ALIKE = {
  too_many_calls: ["too_many_requests", "too_many_streams"],
  call_refused: ["no_answer", "worker_lost", "request_timeout"],
  text_too_long: ["event_too_large", "body_too_large"],
  connection_lost: ["unknown_call"],
};
for (const [code, others] of Object.entries(ALIKE)) {
  for (const other of others) PROBLEMS[other] = PROBLEMS[code];
}
