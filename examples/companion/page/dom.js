// Two helpers for the DOM.

export const $ = (id) => document.getElementById(id);

/** Makes an element. A string among its children stays text, and is never read as HTML. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}
