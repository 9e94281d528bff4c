// A month of days to click, for one date or for a stay. Days are ISO text, which sorts as they do.
const dateText = (day, parts) => new Date(day).toLocaleDateString("en-US", { timeZone: "UTC", ...parts });
const longDate = (day) => dateText(day, { dateStyle: "long" });

customElements.define("month-calendar", class extends HTMLElement {
  chosen = [];

  connectedCallback() {
    this.month = new Date(`${this.getAttribute("month").slice(0, 7)}-01`);
    this.draw();
  }

  turn(months) {
    this.month.setUTCMonth(this.month.getUTCMonth() + months);
    this.draw();
  }

  draw() {
    const arrow = (name, sign, months) => make("button", { type: "button", "aria-label": name, "data-turns": months }, sign);
    this.replaceChildren(
      arrow("Previous month", "‹", -1),
      make("b", {}, dateText(this.month, { month: "long", year: "numeric" })),
      arrow("Next month", "›", 1),
      ..."Su Mo Tu We Th Fr Sa".split(" ").map((name) => make("small", { class: "muted" }, name)),
      ...Array.from({ length: this.month.getUTCDay() }, () => make("span", {})),
    );
    for (const date = new Date(this.month); date.getUTCMonth() === this.month.getUTCMonth(); date.setUTCDate(date.getUTCDate() + 1)) {
      const day = date.toISOString().slice(0, 10);
      const button = make("button", { type: "button", "aria-label": longDate(day), "data-day": day }, date.getUTCDate());
      button.ariaPressed = this.chosen.includes(day);
      button.disabled = day < (this.getAttribute("earliest") ?? "");
      button.classList.toggle("within", this.chosen[0] < day && day < this.chosen[1]);
      this.append(button);
    }
  }
});

on("click", "[data-turns]", (button) => button.parentElement.turn(Number(button.dataset.turns)));

on("click", "[data-picks]", ({ parentElement: anchor, nextElementSibling: field }) => {
  const old = anchor.querySelector("month-calendar");
  old?.remove();
  if (old && !old.hidden) return;
  const calendar = make("month-calendar", { class: "menu", role: "dialog", "aria-label": "Calendar", month: field.value });
  calendar.chosen = [field.value];
  anchor.append(calendar);
});

on("click", ".anchor [data-day]", ({ parentElement: calendar, dataset: { day } }) => {
  const opener = calendar.parentElement.querySelector("[data-picks]");
  opener.nextElementSibling.value = day;
  opener.firstElementChild.textContent = longDate(day);
  opener.ariaLabel = `${opener.dataset.picks}: ${longDate(day)}`;
  calendar.remove();
});

on("click", "[data-stay] [data-day]", ({ parentElement: calendar, dataset: { day } }) => {
  const [first, last] = calendar.chosen;
  calendar.chosen = first && !last && day > first ? [first, day] : [day];
  calendar.draw();
  all("[data-shows]").forEach((shown, index) => {
    const chosen = calendar.chosen[index];
    shown.textContent = chosen ? longDate(chosen) : "Not chosen";
    shown.nextElementSibling.value = chosen ?? "";
  });
});
