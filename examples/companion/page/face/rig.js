// Draws a pose on a character's SVG, whose moving parts are found by their classes.
// Each part is drawn around its own origin, and the left one of a pair is the right one mirrored.

const EYE_WIDTH = 21; // These two are radii.
const EYE_HEIGHT = 24;
const MOUTH_WIDTH = 28;
const MOUTH_HEIGHT = 38;
const BULGE = 4 / 3; // A cubic curve reaches three quarters of the way to its control points.

const mix = (from, to, share) => from + (to - from) * share;

export class Rig {
  #svg;
  #parts = new Map();

  constructor(svg) {
    this.#svg = svg;
  }

  /** `pose` has the fields of NEUTRAL, `mouth` is one of MOUTHS, and `breath` is from -1 to 1. */
  draw(pose, mouth, breath) {
    this.#drawBody(pose, mouth, breath);
    this.#drawSide(".left", -1, pose.leftEye, pose);
    this.#drawSide(".right", 1, pose.rightEye, pose);
    this.#drawMouth(mouth, pose.smile);
    this.#set(".blush", "opacity", pose.blush * 0.7);
    for (const extra of ["sparkles", "tear", "thought"]) {
      this.#set(`.${extra}`, "opacity", pose[extra].toFixed(2));
    }
  }

  #drawBody({ tilt, drop, gazeX, gazeY, ears }, { open }, breath) {
    this.#set(".body", "transform", `translate(0 ${drop * 0.3 - breath * 1.5})`);
    this.#set(".tail", "transform", `rotate(${breath * 3 - ears * 9})`);
    this.#set(".head", "transform", `translate(0 ${drop - breath * 2.5}) rotate(${tilt} 0 80)`);
    this.#set(".jaw", "transform", `scale(1 ${1 + open * 0.05})`);
    // The features move further than the head does, which makes it seem to turn.
    this.#set(".features", "transform", `translate(${gazeX * 6} ${gazeY * 4 + drop * 0.4})`);
  }

  #drawSide(side, sign, open, { squint, iris, gazeX, gazeY, brows, browSkew, worry, ears }) {
    const browY = -9 * (brows + sign * browSkew * 0.7) - worry * 2;
    this.#set(`${side} .brow`, "transform", `translate(0 ${browY}) rotate(${worry * 24})`);
    this.#set(`${side} .ear`, "transform", `rotate(${ears * (ears > 0 ? -9 : -26)})`);
    const gaze = `translate(${sign * gazeX * 6 - 1.5} ${gazeY * 6 - 1}) scale(${iris})`;
    this.#set(`${side} .iris`, "transform", gaze);

    const closedY = EYE_HEIGHT * mix(0.4, -0.55, squint);
    const top = BULGE * mix(closedY, -EYE_HEIGHT, open);
    const bottom = BULGE * mix(closedY, EYE_HEIGHT * (1 - squint * 0.42), Math.min(1, open * 1.6));
    const [x, y, slant] = [EYE_WIDTH, squint * 5, worry * open * 11];
    const lid = `M${-x} ${y} C${-x} ${top - slant} ${x} ${top + slant} ${x} ${y}`;
    this.#set(`${side} .lid`, "d", lid);
    this.#set(`${side} .lash`, "transform", `translate(${x} ${y}) rotate(${(1 - open) * 20})`);
    this.#set(`${side} .eye-shape`, "d", `${lid} C${x} ${bottom} ${-x} ${bottom} ${-x} ${y}Z`);
  }

  #drawMouth({ open, width, round, teeth, lowerTeeth, tongue, press }, smile) {
    const curve = smile * (1 - round) * (1 - press * 0.7);
    const height = open * MOUTH_HEIGHT;
    const top = curve * 4 * (1 - open) - open * 2;
    const bottom = top + height;
    // A smile lifts the corners, and a frown or a pout lowers them towards the middle.
    const x = MOUTH_WIDTH * width * (1 + curve * 0.12);
    const y = top - curve * 10 * (1 - open * 0.6) + height * mix(0.22 - curve * 0.2, 0.5, round);
    const reach = x * mix(0.55, 1, Math.max(round, Math.min(1, open * 1.3) * 0.8));
    // Each lip is two curves, which meet in the cleft under an animal's nose.
    const lip = (from, middle, cleft) => {
      const [near, far] = [(from * (x + reach)) / 4, (from * (x + reach)) / 2];
      const [nearY, farY] = [middle + cleft, mix(y, middle, 2 / 3) + cleft];
      return `C${far} ${farY} ${near} ${nearY} 0 ${middle - cleft}
        C${-near} ${nearY} ${-far} ${farY} ${-from * x} ${y}`;
    };
    const cleft = Math.max(0, 1.6 + curve * 2) * (1 - round) * (1 - press * 0.7) * (1 - open * 0.5);
    const lips = lip(-1, top, cleft) + lip(1, bottom, cleft * Math.max(0, 1 - open * 5));

    this.#set(".mouth-shape", "d", `M${-x} ${y} ${lips}Z`);
    this.#set(".philtrum", "y2", top - cleft);
    this.#set(".teeth", "transform", `translate(0 ${top + teeth * 8})`);
    this.#set(".lower-teeth", "transform", `translate(0 ${bottom - lowerTeeth * 7 + 1})`);
    this.#set(".tongue", "transform", `translate(0 ${bottom - height * mix(0.36, 0.8, tongue)})`);
    this.#set(".lower-lip", "transform", `translate(0 ${bottom + mix(9, 6, press)})`);
    const dimple = (side) => `M${side * (x + 1)} ${y - 5} q${side * 4} 5 0 10`;
    this.#set(".dimples", "d", dimple(-1) + dimple(1));
    this.#set(".dimples, .lower-lip", "opacity", press);
  }

  #set(selector, attribute, value) {
    if (!this.#parts.has(selector)) this.#parts.set(selector, this.#svg.querySelectorAll(selector));
    for (const part of this.#parts.get(selector)) part.setAttribute(attribute, value);
  }
}
