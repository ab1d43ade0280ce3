// Renders the Markdown that language models write. It builds elements itself, so HTML stays text,
// and it keeps each piece of text's place in the source, so that a spoken word can be found.
// It is no library because the page has no build step, and loads nothing from another host.

import { element } from "../dom.js";

const MAX_DEPTH = 6; // Of lists and quotes inside each other.
const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})/;
const RULE = /^\s*([-*_=])(?: ?\1){2,}\s*$/;
const HEADING = /^\s*#{1,6} +/;
const QUOTE = /^\s*> ?(?! ?\d)/;
const ITEM = /^\s*(?:[-*+]|(\d{1,3})[.)]) +/;
const ROW = /^\s*\|/;
const CELL = /(?<=\||^(?!\s*\|))(?:\\\||[^|])+/g;
const BLOCK_STARTS = [FENCE, RULE, HEADING, QUOTE, ITEM, ROW];
// Each named group holds the content of the element that it is named for.
const INLINE = new RegExp(
  [
    /\\(?<span>[\\`*_~[\]#|>.!()+-])/,
    /`(?<code>[^`]{1,500})`/,
    /!?\[(?<a>[^[\]]{1,500})\]\(((?:[^()\s]|\([^()\s]{0,60}\)){1,500})(?: "[^"]{0,100}")?\)/,
    /(?<![\w*])\*\*(?<strong>\*?[^\s*].{0,500}?)(?<!\s)\*\*(?!\*)/,
    /(?<![\w*])\*(?<em>[^\s*][^*]{0,500}?)(?<!\s)\*(?![\w*])/,
    /(?<!\w)__(?<b>[^\s_].{0,500}?)(?<!\s)__(?!\w)/,
    /(?<!\w)_(?<i>[^\s_][^_]{0,500}?)(?<!\s)_(?!\w)/,
    /~~(?<del>[^\s~].{0,500}?)~~/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "dg",
);

/** Returns a part of a piece of the source. A piece is its `text`, and its `start` offset. */
function slice({ start, text }, from, to) {
  return { start: start + from, text: text.slice(from, to) };
}

function after(marker, line) {
  return slice(line, line.text.match(marker)[0].length);
}

function isDivider(line) {
  return /^(?=.*\|)[\s|:-]+$/.test(line?.text ?? "");
}

/** Removes and returns the first lines, for as long as their text passes `test`. */
function take(lines, test) {
  const count = lines.findIndex(({ text }, index) => !test(text, index));
  return lines.splice(0, count < 0 ? lines.length : count);
}

export class Markdown {
  /** Each piece of text that is shown, in order: its `start`, its `text` and its `span`. */
  runs = [];
  /** The `[start, end]` of each part that no voice reads: blocks of code, and links' addresses. */
  unspoken = [];

  constructor(source) {
    const lines = [...source.matchAll(/(.*)\r?\n?/g)];
    this.nodes = this.#blocks(lines.map((line) => ({ start: line.index, text: line[1] })));
  }

  #blocks(lines, depth = 0) {
    const nodes = [];
    while (lines.length) {
      if (lines[0].text.trim()) nodes.push(this.#block(lines, depth));
      else lines.shift();
    }
    return nodes;
  }

  /** Makes one block, and removes its lines from `lines`. */
  #block(lines, depth) {
    const starts = (pattern) => depth < MAX_DEPTH && pattern.test(lines[0].text);
    if (starts(FENCE)) return this.#code(lines);
    if (starts(RULE)) return lines.shift() && element("hr");
    if (starts(HEADING)) return element("h3", "", ...this.#inline(after(HEADING, lines.shift())));
    if (starts(ITEM)) return this.#list(lines, depth);
    if (starts(ROW) || (starts(/\|/) && isDivider(lines[1]))) return this.#table(lines);
    if (starts(QUOTE)) {
      const quoted = take(lines, (text) => QUOTE.test(text)).map((line) => after(QUOTE, line));
      return element("blockquote", "", ...this.#blocks(quoted, depth + 1));
    }
    const goesOn = (text) => text.trim() && !BLOCK_STARTS.some((start) => start.test(text));
    const own = take(lines, (text, index) => !index || goesOn(text));
    return element("p", "", ...own.flatMap((line) => ["\n", ...this.#inline(line)]).slice(1));
  }

  #code(lines) {
    const opening = lines.shift();
    const code = take(lines, (text) => !text.trim().startsWith(opening.text.match(FENCE)[1]));
    const last = lines.shift() ?? code.at(-1) ?? opening;
    this.unspoken.push([opening.start, last.start + last.text.length]);
    return element("pre", "", code.map(({ text }) => text).join("\n"));
  }

  #list(lines, depth) {
    const tagOf = (text) => (text.match(ITEM)[1] ? "ol" : "ul");
    const list = element(tagOf(lines[0].text));
    while (lines.length && ITEM.test(lines[0].text) && tagOf(lines[0].text) === list.localName) {
      const first = lines.shift();
      const indent = first.text.search(/\S/);
      const rest = take(lines, (text) => !text.trim() || text.search(/\S/) > indent);
      const item = element("li", "", ...this.#blocks([after(ITEM, first), ...rest], depth + 1));
      if (list.localName === "ol") item.value = first.text.match(ITEM)[1]; // As it is spoken.
      list.append(item);
    }
    return list;
  }

  #table(lines) {
    const rows = take(lines, (text) => text.includes("|"));
    const hasHead = isDivider(rows[1]);
    if (hasHead) rows.splice(1, 1);
    const made = rows.map((row, index) => {
      const tag = hasHead && !index ? "th" : "td";
      const cells = [...row.text.trimEnd().matchAll(CELL)].map((cell) =>
        element(tag, "", ...this.#inline(slice(row, cell.index, cell.index + cell[0].length))),
      );
      return element("tr", "", ...cells);
    });
    return element("div", "table", element("table", "", ...made));
  }

  #inline(piece) {
    const nodes = [];
    let at = 0;
    for (const match of piece.text.matchAll(INLINE)) {
      nodes.push(...this.#run(slice(piece, at, match.index)), this.#marked(piece, match));
      at = match.index + match[0].length;
    }
    return [...nodes, ...this.#run(slice(piece, at))];
  }

  #marked(piece, match) {
    const [tag, [from, to]] = Object.entries(match.indices.groups).find(([, range]) => range);
    const content = slice(piece, from, to);
    const isLiteral = tag === "code" || tag === "span";
    const made = element(tag, "", ...(isLiteral ? this.#run(content) : this.#inline(content)));
    if (tag !== "a") return made;
    this.unspoken.push([piece.start + to, piece.start + match.index + match[0].length]);
    const address = match[4];
    // A link opens in another tab, since leaving this one would end the call.
    const link = { href: address, title: address, target: "_blank", rel: "noreferrer" };
    return /^https?:\/\//i.test(address) ? Object.assign(made, link) : made;
  }

  #run(piece) {
    if (!piece.text) return [];
    const span = element("span");
    this.runs.push({ ...piece, span });
    return [span];
  }
}
