// Cards use HTML's drag and drop; the sortable list and the slider follow the pointer.
function follow(move, drop) {
  const stop = new AbortController();
  document.addEventListener("pointermove", move, { signal: stop.signal });
  document.addEventListener("pointerup", () => (stop.abort(), drop?.()), { signal: stop.signal });
}

on("dragstart", ".lane .card", (card, event) => event.dataTransfer.setData("text/x-card", card.ariaLabel));
on("dragenter", ".lane", (lane, event) => event.preventDefault());
on("dragover", ".lane", (lane, event) => event.preventDefault());
on("drop", ".lane", (lane, event) => {
  event.preventDefault();
  const card = event.dataTransfer.getData("text/x-card");
  if (card) commit({ [card]: lane.ariaLabel }, { note: "Moved." });
});

on("pointerdown", ".sortable li", (item, { button }) => {
  if (button) return;
  const list = item.parentElement;
  const order = () => all("li", list).map((each) => each.ariaLabel).join(" > ");
  const before = order();
  const bottoms = all("li", list).map((each) => each.getBoundingClientRect().bottom + 3);
  item.classList.add("held");
  follow(
    ({ clientY }) => {
      const others = all("li", list).filter((each) => each !== item);
      const next = others[bottoms.filter((bottom) => bottom < clientY).length] ?? null;
      if (item.nextElementSibling !== next) list.insertBefore(item, next);
    },
    () => {
      item.classList.remove("held");
      if (order() !== before) commit({ Order: order() }, { isShown: true });
    },
  );
});

customElements.define("two-handles", class extends HTMLElement {
  connectedCallback() {
    [this.step, this.top] = ["step", "top"].map((name) => Number(this.getAttribute(name)));
    this.values = all("input", this).map(({ value }) => Number(value));
    const track = this.querySelector(".track");
    const handles = all(".handle", this);
    const valueAt = ({ clientX }) => ((clientX - track.getBoundingClientRect().left) / track.offsetWidth) * this.top;
    track.onpointerdown = (event) => {
      const which = Number(valueAt(event) > (this.values[0] + this.values[1]) / 2);
      event.preventDefault();
      handles[which].focus();
      this.set(which, valueAt(event));
      follow((move) => this.set(which, valueAt(move)));
    };
    track.onmousedown = (event) => event.preventDefault();
    handles.forEach((handle, which) => {
      handle.onkeydown = (event) => {
        const by = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, Home: -Infinity, End: Infinity }[event.key];
        if (!by) return;
        event.preventDefault();
        this.set(which, this.values[which] + by * this.step);
      };
      this.set(which, this.values[which]);
    });
  }

  set(which, wanted) {
    const [least, most] = which ? [this.values[0] + this.step, this.top] : [0, this.values[1] - this.step];
    const value = Math.min(most, Math.max(least, Math.round(wanted / this.step) * this.step));
    const share = (amount) => `${(amount / this.top) * 100}%`;
    const handle = all(".handle", this)[which];
    this.values[which] = handle.ariaValueNow = all("input", this)[which].value = value;
    handle.style.left = share(value);
    all("output", this)[which].value = this.getAttribute("before") + value + this.getAttribute("after");
    Object.assign(this.querySelector(".span").style, { left: share(this.values[0]), width: share(this.values[1] - this.values[0]) });
  }
});
