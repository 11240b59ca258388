// Keeps what the reader is looking at in its place on the screen, whatever appears above it.

function keepingPlace(change) {
  const anchor = findAnchor();
  const before = anchor?.getBoundingClientRect().top;
  change();
  if (anchor?.checkVisibility()) scrollBy(0, anchor.getBoundingClientRect().top - before);
}

// The card in use. Otherwise the one in the middle of the screen, unless the page is at its top.
function findAnchor() {
  const cards = [...document.querySelectorAll("main .card, details")].filter((card) => {
    const { top, bottom } = card.getBoundingClientRect();
    return bottom > 0 && top < innerHeight;
  });
  const reachesMiddle = (card) => card.getBoundingClientRect().bottom > innerHeight / 2;
  return (
    cards.findLast(isHeld) ??
    cards.findLast((card) => card.matches(":hover")) ??
    (scrollY ? (cards.find(reachesMiddle) ?? cards.at(-1)) : null)
  );
}
