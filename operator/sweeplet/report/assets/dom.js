// Every element is made here, and every string becomes a text node. Nothing is parsed as HTML.
"use strict";

const byId = (id) => document.getElementById(id);

const isShown = (child) => child !== null && child !== "";

// An attribute that is false or null is left out.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null) node.setAttribute(name, value);
  }
  node.append(...children.filter(isShown));
  return node;
}

const quiet = (...children) => element("p", { class: "quiet" }, ...children);
const pill = (word) => element("span", { class: "pill", "data-tone": word }, word);
const count = (number) => number.toLocaleString("en");

// They are copied as name=value, one on each line.
function chips(pairs) {
  const chip = ([name, value]) =>
    element("li", { "data-key": name }, element("span", {}, `${name}=`), value);
  return pairs.length ? element("ul", { class: "chips" }, ...pairs.map(chip)) : null;
}

// One listener serves every element with that data attribute, now and after any update.
function onClick(name, act) {
  document.addEventListener("click", ({ target }) => {
    const node = target.closest("input, label, button, [data-open]");
    if (node?.dataset[name] !== undefined) act(node.dataset[name], node);
  });
}
