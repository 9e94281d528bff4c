// What some pages need to work here as they do for a person, by the start of their names. None scores anything.
({
  // The browser notices that the circle has left a resting mouse only when it draws, which is once a step.
  "chase-circle"() {
    const circle = document.querySelector("circle");
    let mouse = null;
    let wasInside = false;
    addEventListener("mousemove", (event) => (mouse = [event.clientX, event.clientY]), true);
    for (const type of ["mouseenter", "mouseleave"]) {
      addEventListener(type, (event) => event.isTrusted && event.stopPropagation(), true);
    }
    setInterval(() => {
      const isInside = mouse !== null && document.elementFromPoint(...mouse) === circle;
      if (isInside !== wasInside) circle.dispatchEvent(new MouseEvent(isInside ? "mouseenter" : "mouseleave"));
      wasInside = isInside;
    }, 16);
  },

  // The first slice puts itself back in the page at every `mouseover`, and so loses the click.
  "click-pie"() {
    const first = "#wheelnav-divWheel-slice-0, #wheelnav-divWheel-title-0";
    addEventListener("mouseover", (event) => event.target.closest(first) && event.stopPropagation(), true);
  },

  // A face-down card's number is only shrunk to nothing, so a list of the elements would give it away.
  "find-greatest"() {
    document.styleSheets[0].insertRule(".card.hidden .card-value { visibility: hidden }");
  },

  // An icon that changes under the mouse has no size until its picture has loaded, so a click would miss it.
  "social-media"() {
    window.hoverPictures = [...document.styleSheets]
      .flatMap((sheet) => [...sheet.cssRules])
      .filter((rule) => rule.selectorText?.includes(":hover") && rule.style.content.startsWith("url("))
      .map((rule) => Object.assign(new Image(), { src: rule.style.content.split('"')[1] }));
  },
})
