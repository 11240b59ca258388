// Updates a part of the page in place, so that selections, focus and scroll positions stay.
// A child is matched with the one that had its data-key, or else with the next of its kind.

function patch(parent, ...children) {
  const unused = Map.groupBy([...parent.childNodes], identify);
  const wanted = children.filter(isShown).map((child) => {
    const fresh = typeof child === "string" ? new Text(child) : child;
    const old = unused.get(identify(fresh))?.shift();
    if (old) update(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  putInOrder(parent, wanted);
}

const identify = (node) => `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0]}`;

function update(node, fresh) {
  if (node instanceof Text) return updateText(node, fresh.data);
  if ("foreign" in node.dataset) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Only the reader opens and closes a <details>.
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (node.type === "checkbox") node.checked = fresh.checked;
  patch(node, ...fresh.childNodes);
}

// Only what lies between the unchanged start and end is replaced.
function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  const most = Math.min(old.length, text.length);
  let [start, end] = [0, 0];
  while (start < most && old[start] === text[start]) start++;
  while (start + end < most && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

// A node that moves loses its focus and selection, so the others move around such a node.
function putInOrder(parent, wanted) {
  wanted.forEach((node, index) => {
    const here = () => parent.childNodes[index] ?? null;
    if (here() === node) return;
    if (node.parentNode !== parent || !isHeld(node)) return move(node, parent, here());
    while (here() !== node) move(here(), parent, node.nextSibling);
  });
}

function move(node, parent, next) {
  const boxes = node.isConnected ? [...(node.querySelectorAll?.("pre, .scroll") ?? [])] : [];
  const places = boxes.map((box) => [box.scrollLeft, box.scrollTop]);
  parent.insertBefore(node, next);
  boxes.forEach((box, index) => box.scrollTo(...places[index]));
}

function isHeld(node) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(node, true);
  return isSelected || node.contains(document.activeElement);
}
