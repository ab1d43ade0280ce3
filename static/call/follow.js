// Scrolls the transcript along with the word being spoken, unless the reader has scrolled back.

const WORD_AT = 0.35; // The word is kept this far down the view.
const TOLERANCE_PX = 24;

export class Follower {
  #root;
  #findWord;
  #isFollowing = true;
  #ownTop = 0; // Where this class last scrolled to, which tells its scrolling from the reader's.

  /** `findWord` returns the element to keep in view. With none, the end is kept in view. */
  constructor(root, findWord) {
    [this.#root, this.#findWord] = [root, findWord];
    root.onscroll = () => {
      if (root.scrollTop === this.#ownTop) return;
      this.#isFollowing = root.scrollTop > this.#wantedTop() - TOLERANCE_PX;
      this.#ownTop = null;
    };
    new ResizeObserver(() => this.#isFollowing && this.resume()).observe(root);
  }

  /** Call this after each change. It only scrolls down, so a reader may also look ahead. */
  update() {
    if (this.#isFollowing && this.#wantedTop() > this.#root.scrollTop) this.resume();
  }

  resume() {
    this.#isFollowing = true;
    this.#root.scrollTop = this.#wantedTop();
    this.#ownTop = this.#root.scrollTop;
  }

  #wantedTop() {
    const { scrollTop, scrollHeight, clientHeight } = this.#root;
    const [word, end] = [this.#findWord()?.getBoundingClientRect(), scrollHeight - clientHeight];
    if (!word) return end;
    const wordTop = scrollTop + word.top - this.#root.getBoundingClientRect().top;
    return Math.min(end, wordTop - WORD_AT * clientHeight);
  }
}
