// Finds the point for a step of a reference solution. It only reads.

function matchesOf({ css, text }) {
  const found = [];
  const search = (root) => {
    for (const element of root.querySelectorAll("*")) {
      if (element.matches(css) && element.checkVisibility({ visibilityProperty: true })) found.push(element);
      if (shadowOf(element)) search(shadowOf(element));
    }
  };
  search(document);
  if (text === null) return found;
  const named = found.filter((element) => [tidy(textOf(element)), nameOf(element, roleOf(element))].includes(tidy(text)));
  return named.filter((element) => !named.some((other) => other !== element && isInside(other, element)));
}

/** `{point}` if the target can be hit, else `{scroll}` with a point and a distance, else `{problem}`. */
function aim(target) {
  const matches = matchesOf(target);
  const element = matches.at(target.nth);
  if (element) return reach(element, target.at);
  for (const frame of allFrames().map((number) => frames[number])) {
    const inner = frame.contentDocument && frame.contentWindow[KEY]?.aim({ ...target, nth: target.nth - (target.nth < 0 ? 0 : matches.length) });
    if (inner && inner.problem !== "not on the page") return inner.problem ? inner : intoParent(frame, inner);
  }
  return { problem: "not on the page" };
}

function intoParent(frame, inner) {
  const point = frameMapping(frame).outwards(inner.point ?? inner.scroll.point).map(Math.floor);
  if (elementAt(...point) !== frame) return scrollTowards(frame, point);
  return inner.point ? { point } : { scroll: { ...inner.scroll, point } };
}

function reach(element, at) {
  const rect = element.getBoundingClientRect();
  const [across, down] = at ?? [0.5, 0.5];
  const point = [rect.left + across * rect.width, rect.top + down * rect.height].map(Math.floor);
  if (at) {
    const limit = clippersOf(element).map(innerBox).reduce(overlap, viewport());
    const isInView = point.every((value, axis) => value >= limit[axis] && value < limit[axis + 2]);
    return isInView ? { point } : scrollTowards(element, point);
  }
  const part = exposedPart(element, undefined, SPOTS.length);
  // A click on a button inside the target would be that button's.
  const isOwn = (spot) => {
    let top = elementAt(...spot);
    while (top && top !== element && !CONTROL_ROLES.has(roleOf(top))) top = parentOf(top);
    return top === element;
  };
  const isSliver = part && part.box[3] - part.box[1] < Math.min(rect.height, 8) - 1;
  return part && !isSliver ? { point: part.points.find(isOwn) ?? part.points[0] } : scrollTowards(element, point);
}

/** The one scroll that does most to bring `point` to the middle: inner boxes first, if they show. */
function scrollTowards(element, point) {
  const root = document.scrollingElement ?? document.documentElement;
  for (const needsToBeOutside of [true, false]) {
    for (const scroller of [...clippersOf(element), root]) {
      const box = scroller === root ? viewport() : innerBox(scroller);
      for (const axis of [1, 0]) {
        if (scroller === root ? !viewportScrolls(axis) : !scrollsAlong(scroller, axis)) continue;
        if (needsToBeOutside && point[axis] >= box[axis] && point[axis] < box[axis + 2]) continue;
        const position = axis ? scroller.scrollTop : scroller.scrollLeft;
        const room = axis ? scroller.scrollHeight - scroller.clientHeight : scroller.scrollWidth - scroller.clientWidth;
        const distance = Math.round(Math.min(Math.max(point[axis] - (box[axis] + box[axis + 2]) / 2, -position), room - position));
        if (Math.abs(distance) < 4) continue;
        const spot = wheelSpot(scroller === root ? null : scroller, box, axis);
        if (spot) return { scroll: { point: spot, axis, distance } };
        if (scroller !== root) return scrollTowards(scroller, [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]);
      }
    }
  }
  return { problem: "covered or out of reach" };
}

/** A point where the wheel moves `scroller` (or the viewport), and nothing inside it. */
function wheelSpot(scroller, box, axis) {
  const shown = overlap(box, viewport());
  const shares = [0.5, 0.25, 0.75, 0.03, 0.97];
  for (const [across, down] of hasArea(shown) ? shares.flatMap((y) => shares.map((x) => [x, y])) : []) {
    const spot = [shown[0] + across * (shown[2] - shown[0]), shown[1] + down * (shown[3] - shown[1])].map(Math.floor);
    const top = elementAt(...spot);
    if (!top || isFrame(top)) continue;
    if (([top, ...clippersOf(top)].find((each) => scrollsAlong(each, axis)) ?? null) === scroller) return spot;
  }
  return null;
}
