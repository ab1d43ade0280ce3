"""Lists what the benchmarks' callers say. The texts are model-written and model-labelled."""

QUESTIONS = [
    "What time does the museum open on Sunday?",
    "How far is the station from here?",
    "Can you recommend a good book about history?",
    "Is it going to rain this afternoon?",
    "Who painted the ceiling of that chapel?",
    "Do you know how to make pancakes?",
    "Where can I buy a ticket for the ferry?",
    "Why do cats sleep so much?",
    "Which river runs through Vienna?",
    "How much does it cost to send a parcel?",
    "Are there any seats left for tonight?",
    "What are you waiting for?",
]
STATEMENTS = [
    "Please set an alarm for tomorrow morning.",
    "I would like to change my reservation.",
    "Tell me something interesting about whales.",
    "My internet connection keeps dropping.",
    "Add milk and eggs to the shopping list.",
    "I have forgotten my password again.",
    "That sounds like a very good idea.",
    "Turn off the lights in the kitchen.",
    "We need a table near the window.",
    "Remind me to call my sister.",
    "The parcel never arrived at my house.",
    "Play something quiet and relaxing.",
]
# The caller pauses at the bar: after a filler, a function word, a verb, or a phrase that could
# have been the end.
UNFINISHED = [
    "I'd like to, um, | order a large pizza.",
    "Could you, uh, | check my balance for me?",
    "So the thing is, | I lost my card yesterday.",
    "Well, actually, | I have changed my mind.",
    "I was wondering if | you could help me move.",
    "I need a taxi to the | airport at noon.",
    "We went to the shop and | bought some apples.",
    "I can't come today because | my car broke down.",
    "What is the name of | the tallest mountain?",
    "Can you connect me with | someone from billing?",
    "My account number is | written on the letter.",
    "I wanted to ask about my | last electricity bill.",
    "It looked fine at first, but | then it stopped working.",
    "How long does it take to | drive to the coast?",
    "The problem is that | nobody answers the phone.",
    "I think I left | my umbrella on the bus.",
    "Would it be possible to get | a later flight?",
    "Yesterday my neighbour told | me a strange story.",
    "I am trying to find | a cheap hotel nearby.",
    "Do you happen to know | when the bank closes?",
    "We are looking for a small | apartment in the centre.",
    "The last time I called | nobody could help me.",
    "If the weather is nice tomorrow | we will go sailing.",
    "I want to fly from Boston | to Denver next week.",
]
# No word list or threshold has been adjusted to these two lists. Keep it so.
UNFINISHED_HELD_OUT = [
    "Could I, um, | speak to the manager?",
    "I suppose, uh, | Friday would be better.",
    "Let me think, | it was probably in March.",
    "The reason I am calling is | my order is late.",
    "Please send the invoice to | our London office.",
    "She said she would come or | at least phone us.",
    "I put the keys under a | flower pot by the door.",
    "We could leave early unless | you are still busy.",
    "How many people live in | that part of town?",
    "Is there a pharmacy near | the railway station?",
    "My daughter would love to | learn the violin.",
    "It has been making a strange | noise since Monday.",
    "Can you tell me whether | the shop is open?",
    "I usually drink | two cups of coffee.",
    "The driver promised | a refund by Tuesday.",
    "I do not really understand | how this form works.",
    "We ordered three large | boxes of paper.",
    "After the meeting ended | everybody went home.",
    "When I opened the box | the screen was cracked.",
    "I would like a room | with a view of the sea.",
    "Our flight leaves at around | seven in the evening.",
    "Somebody keeps sending | letters to my address.",
    "What happens if I | miss the last train?",
    "Both my brother and his | wife are coming along.",
]
INTERRUPTIONS_HELD_OUT = [
    "Hang on.",
    "One second.",
    "Not that one.",
    "Slow down.",
    "Never mind.",
    "Go back.",
    "Enough.",
    "Which one?",
]
INTERRUPTIONS = [
    "Stop.",
    "Wait.",
    "No.",
    "Hold on.",
    "Excuse me.",
    "That's wrong.",
    "Yeah, but why?",
    "Actually, I meant Tuesday.",
    "Can you say that again more slowly?",
]
BACKCHANNELS = ["Yeah.", "Okay.", "Right.", "Uh huh.", "Mm-hm.", "I see.", "Sure.", "Oh."]

STORY = (
    "The lighthouse stood at the end of a long stone pier, and its keeper had not missed a night "
    "in thirty years. Every evening he climbed the stairs, polished the glass and wrote the "
    "weather in a small brown book. Sailors said that they could set their watches by him. "
)

# A voice speaks these and Whisper transcribes them. They avoid numbers, whose spelling varies.
MANDARIN = [
    "今天的天气非常好，我们下午去公园散步吧。",
    "请问去火车站应该坐哪辆公共汽车？",
    "你的订单已经发出，明天上午就能送到。",
    "这家饭馆的菜很好吃，而且价格也不贵。",
    "如果你有任何问题，可以随时给我打电话。",
    "他每天早上起床以后都会先喝杯热水。",
    "会议改到下个星期，请大家提前做好准备。",
    "我想学习做菜，可是总觉得没有时间。",
    "图书馆周末也开门，不过晚上关得比较早。",
    "对不起，我没有听清楚，请你再说得慢些。",
    "这部电影讲的是小女孩寻找妈妈的故事。",
    "外面正在下雨，出门的时候别忘了带伞。",
    "经过多年的努力，他终于实现了自己的梦想。",
    "我们公司正在招聘有经验的软件工程师。",
    "春天到了，山上的花都开了，非常漂亮。",
    "医生建议他多运动，少吃油腻的东西。",
]
MORE_MANDARIN = [
    "我刚才查了一下，你的账户里还有余额。",
    "从这里往前走，看到红绿灯再向左转。",
    "孩子们在操场上踢足球，玩得特别开心。",
    "这件衣服有点小，能不能帮我换一件？",
    "飞机因为大雾晚点了，请旅客们耐心等待。",
    "奶奶喜欢在院子里种花，也喜欢养小鸡。",
    "学习外语没有捷径，最重要的是坚持练习。",
    "听起来你今天很累，要不要早点休息？",
    "这座城市历史悠久，每年吸引很多游客。",
    "密码已经修改成功，请重新登录系统。",
    "冰箱里没有鸡蛋了，回家的路上顺便买一些。",
    "虽然比赛输了，但是大家都没有灰心。",
    "博物馆里不能拍照，也不能大声说话。",
    "你最喜欢什么音乐？我可以给你推荐几首。",
    "手机快没电了，我晚点再给你发消息。",
    "秋天的时候，树叶慢慢变成了金黄色。",
]

# The speakers of the CMU ARCTIC corpus read these sentences.
ARCTIC = {
    "a0001": "Author of the danger trail, Philip Steels, etc.",
    "a0002": "Not at this particular case, Tom, apologized Whittemore.",
    "a0003": "For the twentieth time that evening the two men shook hands.",
    "a0004": "Lord, but I'm glad to see you again, Phil.",
    "a0005": "Will we ever forget it.",
    "a0006": "God bless 'em, I hope I'll go on seeing them forever.",
}
