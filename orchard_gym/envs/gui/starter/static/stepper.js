// A web component, with its buttons in shadow DOM.
customElements.define("amount-stepper", class extends HTMLElement {
  connectedCallback() {
    const item = this.getAttribute("item");
    const shown = make("output", { "aria-label": `Quantity of ${item}` }, this.getAttribute("amount"));
    const button = (name, sign, by) => {
      const element = make("button", { "aria-label": `${name} ${item}` }, sign);
      element.onclick = () => {
        const amount = Number(shown.value) + by;
        if (amount < 1 || amount > Number(this.getAttribute("most"))) return;
        shown.value = amount;
        commit({ [item]: amount }, { isShown: true });
      };
      return element;
    };
    const style = make("style", {}, `
      :host { display: flex; align-items: center; overflow: hidden; border: 1px solid var(--line); border-radius: var(--radius); }
      button { width: 30px; height: 28px; border: 0; background: var(--tint); color: inherit; font: inherit; cursor: pointer; }
      output { width: 36px; text-align: center; }`);
    this.attachShadow({ mode: "open" }).append(style, button("Less", "−", -1), shown, button("More", "+", 1));
  }
});
