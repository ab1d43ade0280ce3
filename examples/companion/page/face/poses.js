// What the face can do, as tables of numbers. rig.js draws them, and face.js moves between them.

const CLOSED = { open: 0, width: 1, round: 0, teeth: 0, lowerTeeth: 0, tongue: 0, press: 0 };
const mouth = (shape) => ({ ...CLOSED, ...shape });

/** The mouth for each of the 15 visemes, with a sound that it stands for. */
export const MOUTHS = {
  sil: CLOSED,
  PP: mouth({ width: 0.82, press: 1 }), // p, b, m
  FF: mouth({ open: 0.2, width: 0.9, teeth: 1.5, press: 0.7 }), // f, v
  TH: mouth({ open: 0.36, width: 0.92, teeth: 0.8, tongue: 1 }), // think
  DD: mouth({ open: 0.42, teeth: 0.9, tongue: 0.45 }), // t, d
  kk: mouth({ open: 0.52, width: 0.96, teeth: 0.6, lowerTeeth: 0.6 }), // k, g
  CH: mouth({ open: 0.42, width: 0.74, round: 0.6, teeth: 1, lowerTeeth: 1 }), // chair, she
  SS: mouth({ open: 0.3, width: 1.08, teeth: 0.85, lowerTeeth: 0.85 }), // s, z
  nn: mouth({ open: 0.32, width: 0.94, teeth: 0.6, tongue: 0.55 }), // n, l
  RR: mouth({ open: 0.36, width: 0.66, round: 0.6, teeth: 0.6 }), // red
  aa: mouth({ open: 1, width: 1, round: 0.25, teeth: 0.8 }), // car
  E: mouth({ open: 0.66, width: 1.12, teeth: 0.9 }), // bed
  ih: mouth({ open: 0.44, width: 1.16, teeth: 0.9, lowerTeeth: 0.4 }), // tip, see
  oh: mouth({ open: 0.86, width: 0.62, round: 1 }), // toe
  ou: mouth({ open: 0.48, width: 0.4, round: 1 }), // boot
};

/** The rest of the face. Each pose below changes only what it names. */
export const NEUTRAL = {
  smile: 0.5, // From -1, a frown, to 1.
  leftEye: 1, // How far it is open.
  rightEye: 1,
  squint: 0, // At 1, closed eyes arch upwards.
  iris: 1,
  gazeX: 0,
  gazeY: 0,
  brows: 0, // How far they are raised.
  browSkew: 0, // How far one is above the other.
  worry: 0, // At 1 the brows' inner ends rise, and at -1 they knit.
  ears: 0, // From -1, drooping, to 1.
  blush: 0.35,
  tilt: 0, // In degrees.
  drop: 0, // How far the head sinks.
  bounce: 0,
  nodding: 0,
  sparkles: 0,
  tear: 0,
  thought: 0,
};

/** How the face follows the call. `hearing` is while the user is speaking. */
export const ACTIVITIES = {
  resting: {},
  listening: { ears: 0.4, brows: 0.15, tilt: 2 },
  hearing: { ears: 1, brows: 0.5, tilt: 7, iris: 1.05, smile: 0.4, nodding: 1 },
  thinking: { gazeX: 0.9, gazeY: -0.9, browSkew: 0.7, smile: 0, tilt: -5, thought: 1 },
  speaking: { ears: 0.2 },
};

/**
 * What a cue can bring on. The first entry whose `words` are in the cue's name is used. A mood
 * lasts until the next one, and a gesture for its `ms`. `mouth` is the shape between words.
 */
export const EXPRESSIONS = {
  wink: {
    words: /wink|playful|teas|mischiev|眨眼|调皮/,
    ms: 900,
    pose: { rightEye: 0, squint: 0.8, smile: 1, browSkew: -0.7, tilt: 7, blush: 0.7 },
  },
  laugh: {
    words: /laugh|giggl|chuckl|大笑|哈哈|笑出/,
    ms: 1400,
    mouth: "aa",
    pose: { leftEye: 0, rightEye: 0, squint: 1, smile: 1, brows: 0.5, blush: 0.9, bounce: 1 },
  },
  sigh: {
    words: /\bsigh|yawn|tired|sleepy|叹气|叹息|哈欠/,
    ms: 1300,
    mouth: "ou",
    pose: { leftEye: 0, rightEye: 0, squint: 0, smile: 0, worry: 0.6, ears: -0.7, drop: 9 },
  },
  nod: { words: /\bnod|agree|点头/, ms: 1200, pose: { nodding: 2, smile: 0.7 } },
  sad: {
    words: /sad|unhappy|not happy|\bcr(y|ies)|难过|伤心|哭|不开心|不高兴/,
    pose: { smile: -0.8, worry: 1, ears: -1, gazeY: 0.35, drop: 6, blush: 0.1, tear: 1 },
  },
  worried: {
    words: /worr|concern|sorry|sympath|nervous|担心|紧张/,
    pose: { smile: -0.3, worry: 0.9, brows: 0.2, ears: -0.4, tilt: 5 },
  },
  angry: {
    words: /angry|anger|grump|annoy|frown|生气|愤怒|皱眉/,
    pose: { smile: -0.6, worry: -1, brows: -0.5, leftEye: 0.72, rightEye: 0.72, ears: -0.5 },
  },
  surprised: {
    words: /surpris|gasp|shock|amaz|fear|scared|惊|害怕/,
    mouth: "oh",
    pose: { smile: 0, brows: 1, leftEye: 1.18, rightEye: 1.18, iris: 0.68, ears: 1, drop: -6 },
  },
  excited: {
    words: /excit|thrill|delight|兴奋|激动/,
    mouth: "E",
    pose: { smile: 1, brows: 0.8, iris: 1.08, ears: 1, blush: 0.9, bounce: 0.6, sparkles: 1 },
  },
  shy: {
    words: /shy|blush|embarrass|love|害羞|脸红/,
    pose: { smile: 0.6, worry: 0.6, blush: 1.3, gazeX: -0.8, gazeY: 0.6, ears: -0.4, tilt: -7 },
  },
  curious: {
    words: /curious|think|thought|wonder|confus|puzzl|好奇|思考|疑惑|困惑/,
    pose: { smile: 0.25, brows: 0.3, browSkew: 1, ears: 0.8, tilt: -9 },
  },
  happy: {
    words: /happy|smil|grin|joy|glad|cheer|warm|笑|开心|高兴/,
    pose: { smile: 1, squint: 1, brows: 0.6, ears: 0.6, blush: 1.1, tilt: 4 },
  },
  neutral: { words: /neutral|calm|relax|平静/, pose: {} },
};

/** Returns the name of the expression for a cue such as "very excited", if there is one. */
export function expressionFor(cue) {
  return Object.keys(EXPRESSIONS).find((name) => EXPRESSIONS[name].words.test(cue.toLowerCase()));
}
